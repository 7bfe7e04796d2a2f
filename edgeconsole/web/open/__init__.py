"""QingLong 2's Open API, for the applications of `edgeconsole app`."""
