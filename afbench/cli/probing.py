def list_names():
    pass


def inspect():
    pass


def speed():
    pass
