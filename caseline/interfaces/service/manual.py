"""The page at `/docs`, made from the service's own description. It loads nothing from elsewhere."""

from typing import Any

from fastapi.responses import HTMLResponse

from caseline.interfaces.web import protection
from caseline.interfaces.web.rendering import templates
from caseline.interfaces.web.site import Note


def page(description: dict[str, Any]) -> HTMLResponse:
    routes = [
        {"method": method.upper(), "path": path, **route}
        for path, methods in description["paths"].items()
        for method, route in methods.items()
    ]
    schemas = description["components"]["schemas"]
    text = templates().get_template("api.html").render(visit=None, note=Note(), routes=routes, schemas=schemas)
    return HTMLResponse(text, headers={"Content-Security-Policy": protection.policy()})
