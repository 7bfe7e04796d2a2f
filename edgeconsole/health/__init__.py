"""What is wrong with this box: status, concerns and the check-up."""
