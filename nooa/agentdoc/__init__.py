"""What a model is shown of live objects: stubs of their types and previews of their values."""

from nooa.agentdoc.marks import Spec, hidden, spec
from nooa.agentdoc.members import Field, hide_members, spec_of, visible_fields, visible_globals
from nooa.agentdoc.preview import pformat, pprint, truncating_pformat
from nooa.agentdoc.stubs import doc, interface, type_docs, type_name

__all__ = [
    "Field",
    "Spec",
    "doc",
    "hidden",
    "hide_members",
    "interface",
    "pformat",
    "pprint",
    "spec",
    "spec_of",
    "truncating_pformat",
    "type_docs",
    "type_name",
    "visible_fields",
    "visible_globals",
]
