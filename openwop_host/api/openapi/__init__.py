"""The OpenAPI document. A package above this one adds its routes with `operations.register`."""

from openwop_host.api.openapi import protocol
from openwop_host.api.openapi.serving import OpenApi, document

__all__ = ["OpenApi", "document", "protocol"]
