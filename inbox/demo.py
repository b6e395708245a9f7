def prepare() -> str:
    raise NotImplementedError
