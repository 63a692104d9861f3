"""What the walks over nested dicts and lists share."""

from decimal import Decimal

from sweep.spot import Spot, shortened


def spots(element, place, label=lambda name, item: "", path=(), parent=None, is_item=False):
    """Each element comes before the element that holds it. `label` tells the items of a list apart."""
    for name, child in element.items() if isinstance(element, dict) else ():
        if not isinstance(child, list):
            yield from spots(child, f"{place}.{name}", label, (*path, name), place)
            continue
        for index, item in enumerate(child):
            yield from spots(item, f"{place}.{name}{label(name, item)}", label, (*path, name, index), place, True)
        if len(child) > 1:
            yield Spot(f"{place}.{name}", (*path, name), child, place)
    yield Spot(place, path, element, parent, is_item)


def put(element, path, value, insert=False):
    """An element that is left empty is left out."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        changed = dict(element or {})
        changed[step] = put(changed.get(step), rest, value, insert)
        return {name: child for name, child in changed.items() if child is not None} or None
    if insert and not rest:
        return [*(element or ()), value]
    items = [*element[:step], put(element[step], rest, value, insert), *element[step + 1 :]]
    return [item for item in items if item is not None] or None


def cuts(spot):
    """A list keeps its first item."""
    if isinstance(spot.value, list):
        return [spot.value[:1]]
    if isinstance(spot.value, Decimal):
        return [Decimal(text) for text in shortened(str(spot.value))]
    return shortened(spot.value) if isinstance(spot.value, str) else []
