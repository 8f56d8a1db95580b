"""The site file's sources and destinations, whose secrets come from variables."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from railnets.core.errors import UserError, existing
from railnets.core.strict_yaml import Form
from railnets.io.live import is_live
from railnets.watching.destinations import Destination, Notifier, Webhook

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}", re.ASCII)


def _expanded(form: Form) -> str:
    text = form.text()
    login = re.search(r"://[^/]*@", text)

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name not in os.environ:
            if match[0] == text and name.isupper():  # within an address, it may be a password's end
                raise form.wrong(f"needs the environment variable {name}, which is not set.")
            if match[2] or name.isupper():
                raise form.wrong("names a $VARIABLE that is not set. Set it, or write $ as %24.")
            return match[0]  # as in ?$filter=
        # A password may hold what would end it in an address, such as @ or /.
        in_login = login and login.start() < match.start() < login.end()
        return quote(os.environ[name], safe=":") if in_login else os.environ[name]

    return _VARIABLE.sub(value_of, text)


def file_of(form: Form, text: str | None = None) -> Path:
    """A file that exists, by a path that starts from the site file."""
    path = os.path.expanduser((text or form.text()).replace("\\", "/"))
    try:
        return existing(path if "://" in path else form.path.parent / path)
    except UserError as error:
        raise form.wrong(f"is not found. {error}") from None


def source_of(form: Form) -> str:
    """A camera's address, number or file."""
    source = _expanded(form)
    return source if is_live(source) else str(file_of(form, source))


def read_destinations(webhook: Form | None, notify: Form | None) -> dict[str, Destination]:
    """Each by the name of its folder in the outbox."""
    destinations: dict[str, Destination] = {}
    if webhook:
        address = _expanded(webhook)
        if not address.lower().startswith(("http://", "https://")):
            raise webhook.wrong("must be an http or https address, or a $VARIABLE that holds one.")
        destinations["webhook"] = Webhook(address)
    for number, form in enumerate(notify.items() if notify else [], start=1):
        address = _expanded(form)
        try:
            destinations[f"notify-{number}"] = Notifier(address)
        except UserError as error:
            raise form.wrong(str(error)) from None
    return destinations
