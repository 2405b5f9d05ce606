"""The HTML templates. Everything put into them is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cage_torch.io.outputs import sealed


def fill(template: str, **values: Any) -> str:
    loader = PackageLoader("cage_torch.reporting")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.get_template(template).render(**values)
    return sealed("\n".join(page.splitlines()))  # with the line ends that reading it back gives
