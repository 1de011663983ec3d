"""Prints the JSON Schema of all that the app's server sends. `npm run types` in web/ reads it."""

import json
import threading
from pathlib import Path

from ralph.api.app.overview import Overview
from ralph.app.server import routes


def tidy(schema):
    """Drop the titles of fields, which would each become a type, and write tuples the older way."""
    if isinstance(schema, list):
        return [tidy(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {k: tidy(v) for k, v in schema.items() if not (k == "title" and isinstance(v, str))}
    if "properties" in kept:  # a reply has every field, also those with a default
        kept["required"] = list(kept["properties"])
    if "prefixItems" in kept:
        kept["items"] = kept.pop("prefixItems")
    return kept


api = routes(Overview(Path.cwd()), threading.Event()).openapi()
replies = [
    content["schema"]
    for methods in api["paths"].values()
    for route in methods.values()
    for content in route["responses"]["200"].get("content", {}).values()
    if "$ref" in json.dumps(content)
]
print(json.dumps({"title": "Reply", **tidy({"anyOf": replies, "components": api["components"]})}))
