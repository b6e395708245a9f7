# openwop-gate mcp --rules mcp-rules.yaml -- python shop_server.py
name: the shop
default: {groups: [support-leads]} # for every tool that is not named below
free: [get_*, list_*]
hold:
  refund:
    title: Refund {amount} on order {order}
    groups: [finance]
    editable: [amount]
