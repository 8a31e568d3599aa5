from capwap_eval.bench._main import main

raise SystemExit(main())
