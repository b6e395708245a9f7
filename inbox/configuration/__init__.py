"""Groups, roles, services, tables, policies and workflows as one file, which can be kept in git."""
