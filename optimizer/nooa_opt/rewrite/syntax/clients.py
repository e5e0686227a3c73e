"""Reads a file's model clients, so that a rewrite sends its calls where the user's agent does."""

import ast

from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.members import lineage

ADDRESS_KEYWORDS = ("api_base", "base_url")
ROUTE_KEYWORDS = (*ADDRESS_KEYWORDS, "api_key", "api_version")
_MAKERS = ("get_llm_client", "CompletionClient")
_PLAIN = ast.Call(ast.Name("get_llm_client"), [], [])


def client_of(source: str, method: str) -> ast.Call | None:
    """The call that makes a method's client. None if its settings lie elsewhere, and so cannot be copied."""
    owner, symbols = method.rpartition(".")[0], read.outline(source)
    node = symbols[method].node
    holders = [read.decorator(node, "strategy") if isinstance(node, read.Function) else None, *lineage(source, owner)]
    given = next((x.value for holder in holders for x in getattr(holder, "keywords", ()) if x.arg == "llm"), None)
    if isinstance(given, ast.Name) and given.id in symbols:
        given = getattr(symbols[given.id].node, "value", None) or given
    if given is None:  # It is handed to the constructor, so any of the file's clients may be the one.
        clients = clients_in(source)
        if not any(client.keywords for client in clients):
            given = _PLAIN
        elif len(clients) == 1 and _variables(clients[0]) <= _module_names(source):
            given = clients[0]
    is_copyable = read.called(given or _PLAIN) in _MAKERS and "register_alias" not in source
    return given if is_copyable and isinstance(given, ast.Call) else None


def has_address(client: ast.Call) -> bool:
    return any(keyword.arg in (*ADDRESS_KEYWORDS, None) for keyword in client.keywords)


def provider_of(model: str) -> str:
    return model.rpartition("/")[0].partition("/")[0]


def settings_for(client: ast.Call, old: str, new: str) -> list[ast.keyword]:
    """The keywords that carry over to another model. A provider's own key is of no use at another provider."""
    elsewhere = provider_of(old) != provider_of(new) and not has_address(client)
    dropped = ("name", "model", *(ROUTE_KEYWORDS if elsewhere else ()))
    return [keyword for keyword in client.keywords if keyword.arg not in dropped]


def changed_route(seed: str, source: str) -> str | None:
    """Rollouts use the seed's endpoints and keys whatever a rewrite says, so a change to them is never measured."""
    known = clients_in(seed)
    routes = [_route(client) for client in known] or [[]]
    providers = {provider_of(_model(client)) for client in known}
    for client in clients_in(source):
        own_provider = provider_of(_model(client)) not in providers and not any(map(has_address, known))
        if _route(client) not in routes and (_route(client) or not own_provider):
            wanted = f"`{', '.join(routes[0])}`" if routes[0] else "no api_base or api_key"
            return f"A client must keep the endpoint and key of the agent's own. Give it {wanted}."
    return None


def clients_in(source: str) -> list[ast.Call]:
    if not any(maker in source for maker in _MAKERS):
        return []
    return [x for x in ast.walk(read.parse(source)) if isinstance(x, ast.Call) and read.called(x) in _MAKERS]


def _route(client: ast.Call) -> list[str]:
    return sorted(ast.unparse(keyword) for keyword in client.keywords if keyword.arg in (*ROUTE_KEYWORDS, None))


def _model(client: ast.Call) -> str:
    return str(getattr(client.args[0], "value", "")) if client.args else ""


def _variables(client: ast.Call) -> set[str]:
    return {x.id for keyword in client.keywords for x in ast.walk(keyword) if isinstance(x, ast.Name)}


def _module_names(source: str) -> set[str]:
    """Those that are bound before the file's first class."""
    names = set()
    for node in read.parse(source).body:
        if isinstance(node, ast.ClassDef) and not read.is_record(node):
            break
        names |= set(map(read.bound_by, node.names)) if isinstance(node, read.Import) else {read.name_of(node)}
    return names
