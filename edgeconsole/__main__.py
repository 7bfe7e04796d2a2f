from edgeconsole.cli.main import main

raise SystemExit(main())
