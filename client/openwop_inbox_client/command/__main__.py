from openwop_inbox_client.command import main

raise SystemExit(main())
