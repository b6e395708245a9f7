"""Parsers and the renderer. They are the engine's, which keep the spelling of numbers and enforce the limits."""

from collections.abc import Iterable
from typing import IO, Any

from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from openwop_host.engine.parsing import parse_json, parse_yaml
from openwop_host.engine.values import encode


class JSONParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        return parse_json(stream.read())


class YAMLParser(BaseParser):
    media_type = "application/yaml"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        return parse_yaml(stream.read())


class JSONRenderer(BaseRenderer):
    media_type, format = "application/json", "json"

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return encode(data)


def media_type_of(request: Request) -> str:
    """Without its parameters, and with the many names of JSON and YAML reduced to one each."""
    sent = request.content_type.partition(";")[0].strip().lower()
    return JSONParser.media_type if sent.endswith("+json") else YAMLParser.media_type if sent.endswith("yaml") else sent


class Negotiation(DefaultContentNegotiation):
    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser | None:
        return {parser.media_type: parser for parser in parsers}.get(media_type_of(request))
