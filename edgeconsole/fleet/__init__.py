"""Many tasks in one file: export, apply and Kubernetes."""
