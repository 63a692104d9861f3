"""What the tests of capture, kept evidence and upkeep share."""

from support import AS_OF, Site

OMITTED = 'may_omit = ["sex_parameter_for_clinical_use", "lab_result"]'


def small_site(folder, boundaries=("registration",)):
    """A site with few boundaries, which is quick to run."""
    site = Site(folder)
    tables = "".join(f"[boundaries.{name}]\n{OMITTED}\n" for name in boundaries)
    site.write("pathway.toml", f'name = "small"\nas_of = {AS_OF}\n{tables}')
    return site


def files(folder):
    """The content of every file but the locks."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "locks" not in path.parts}
