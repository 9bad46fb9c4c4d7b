from saved_engine.cli import main

raise SystemExit(main())
