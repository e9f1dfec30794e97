def paths(value, path=()):
    """Where a JSON document has a value, with all the items of a list taken as one."""
    if isinstance(value, list):
        return {found for each in value for found in paths(each, path)}
    items = value.items() if isinstance(value, dict) else ()
    return {path, *(found for key, each in items if each is not None for found in paths(each, (*path, key)))}
