"""SCIM filters and sort orders as SQL."""

import operator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from typing import Any

from django.db.models import F, Model, OrderBy, Q
from scim2_models import InvalidFilterException, InvalidPathException, ScimFilter, SearchRequest
from scim2_models.path import (
    AttributeBinding,
    AttrPath,
    Comparison,
    FilterVisitor,
    LogicalExpr,
    LogicalOperator,
    Not,
    Present,
    ValuePath,
    coerce_value,
)

from identity.scim.models import ScimEmail, ScimGroup, ScimMember, ScimUser
from identity.scim.quirks import ENTERPRISE, UNSTORABLE

_LOOKUPS = {"eq": "exact", "co": "contains", "sw": "startswith", "ew": "endswith"}
_LOOKUPS |= {"gt": "gt", "ge": "gte", "lt": "lt", "le": "lte"}

_COMMON = {"id": "scim_id", "meta.created": "created_at", "meta.lastModified": "modified_at"}
_COLUMNS: dict[type[Model], dict[str, str]] = {
    ScimUser: {
        "userName": "folded_user_name",
        "externalId": "identity__key",
        "displayName": "folded_display_name",
        "name.givenName": "folded_given_name",
        "name.familyName": "folded_family_name",
        "active": "active",
        "manager.value": "manager_value",
        **_COMMON,
    },
    ScimGroup: {"displayName": "folded_display_name", "externalId": "external_id", **_COMMON},
    ScimEmail: {"emails.value": "folded_value", "emails.type": "folded_type", "emails.primary": "primary"},
    ScimMember: {"members.value": "user__scim_id"},
}
# The multi-valued attribute of each resource: its name, its table, and that table's column for the resource.
_LISTS: dict[type[Model], tuple[str, Any, str]] = {
    ScimUser: ("emails", ScimEmail, "user_id"),
    ScimGroup: ("members", ScimMember, "group_id"),
}
_NOTHING = Q(pk__in=[])


def _name(binding: AttributeBinding) -> str:
    return binding.urn.rpartition(":")[2]


@dataclass
class Condition(FilterVisitor[Q]):
    """`within` names the multi-valued attribute whose brackets we are in, and `table` is then its table."""

    table: type[Model]
    model: Any
    within: str = ""

    def visit_not(self, node: Not) -> Q:
        return ~self.visit(node.expr)

    def visit_logical_expr(self, node: LogicalExpr) -> Q:
        return reduce(operator.and_ if node.op == LogicalOperator.and_ else operator.or_, map(self.visit, node.terms))

    def visit_value_path(self, node: ValuePath) -> Q:
        if (binding := self._binding(node.attr_path)) is None:
            return _NOTHING
        return self._any(self._entries(binding).visit(node.val_filter))

    def visit_present(self, node: Present) -> Q:
        if (binding := self._binding(node.attr_path)) is None:
            return _NOTHING
        if column := _COLUMNS[self.table].get(_name(binding)):
            return Q((f"{column}__isnull", False))
        entries = self._entries(binding)
        return self._any(entries.visit(Present(AttrPath(node.attr_path.sub_attr or "value"))))

    def visit_comparison(self, node: Comparison) -> Q:
        if node.op == "ne":
            return ~self.visit(Comparison(node.attr_path, type(node.op).eq, node.value))
        if (binding := self._binding(node.attr_path)) is None:
            return _NOTHING
        if not (column := _COLUMNS[self.table].get(_name(binding))):
            inner = Comparison(AttrPath(node.attr_path.sub_attr or "value"), node.op, node.value)
            return self._any(self._entries(binding).visit(inner))
        value = coerce_value(binding, node.value, node.op)
        if value is None:
            return Q((f"{column}__isnull", True)) if node.op == "eq" else _NOTHING
        if isinstance(value, datetime):
            if not 1 < value.year < 9999:  # the ends of the calendar overflow when moved to UTC
                raise InvalidFilterException(detail=f"The year {value.year} is out of range.")
            value = value.replace(tzinfo=value.tzinfo or UTC)
        if isinstance(value, str) and UNSTORABLE.search(value):
            return _NOTHING
        return Q((f"{column}__{_LOOKUPS[node.op]}", str(value).lower() if column.startswith("folded_") else value))

    def _binding(self, path: AttrPath) -> AttributeBinding | None:
        path = AttrPath(self.within, path.attr) if self.within else path
        if path.attr.lower() == "manager":  # Entra compares it as a whole
            path = AttrPath("manager", path.sub_attr or "value", ENTERPRISE)
        # Strict in brackets, or a removal by an attribute that we do not keep would quietly remove nobody.
        return ScimFilter[self.model](Present(path)).resolve(path, strict=bool(self.within))  # type: ignore[name-defined]

    def _entries(self, binding: AttributeBinding) -> "Condition":
        name, table, _ = _LISTS.get(self.table, ("", None, ""))
        if _name(binding).partition(".")[0] != name:
            known = ", ".join([*_COLUMNS[self.table], *_COLUMNS.get(table, ())])
            raise InvalidFilterException(detail=f"Cannot filter on {_name(binding)}. Use {known}.")
        return Condition(table, self.model, name)

    def _any(self, condition: Q) -> Q:
        _, table, owner = _LISTS[self.table]
        return Q(pk__in=table.objects.filter(condition).values(owner))


def ordering(table: type[Model], model: Any, search: SearchRequest[Any]) -> list[OrderBy]:
    """Ends in the order of creation, so that pages neither repeat nor skip."""
    if (binding := search.sort_binding(model)) is None:
        return [F("pk").asc()]
    if not (column := _COLUMNS[table].get(_name(binding))):
        raise InvalidPathException(detail=f"Cannot sort by {_name(binding)}. Use {', '.join(_COLUMNS[table])}.")
    if search.sort_order == SearchRequest.SortOrder.descending:
        return [F(column).desc(nulls_first=True), F("pk").desc()]
    return [F(column).asc(nulls_last=True), F("pk").asc()]
