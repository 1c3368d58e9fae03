def clicks():
    pass
