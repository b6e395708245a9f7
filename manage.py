#!/usr/bin/env python
from openwop_host.cli import main

if __name__ == "__main__":
    main()
