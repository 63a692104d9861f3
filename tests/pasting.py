"""Apply what `inspect` printed, as its reader would."""

import json
import re
import tomllib


def paste(site, printed):
    """Do as the output says, with no knowledge of the site."""
    settings, *mappings = re.split(r"(?m)^Save this as (\S+),.*\n", printed.partition("the same key:\n")[2])
    for name, text in zip(mappings[::2], mappings[1::2], strict=True):
        site.write(name, text)
    suggested, current = tomllib.loads(settings), tomllib.loads(site.pathway.read_text(encoding="utf-8"))
    lines = "".join(f"{json.dumps(key)} = {json.dumps(case)}\n" for key, case in suggested.get("patients", {}).items())
    site.write(
        "pathway.toml", site.pathway.read_text(encoding="utf-8").replace("\n[patients]\n", f"\n[patients]\n{lines}")
    )
    for name, body in re.findall(r"(?ms)^\[boundaries\.(\w+)\]\n(.*?)(?=^\[|\Z)", settings):
        kept = {k: v for k, v in current["boundaries"][name].items() if k not in suggested["boundaries"][name]}
        site.configure(name, body + "".join(f"{key} = {toml(value)}\n" for key, value in kept.items()))


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)
