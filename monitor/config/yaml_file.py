"""Reading the YAML config file into plain mappings, lists and text."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from monitor.core.errors import ConfigError

MAX_BYTES = 4 << 20
MAX_NODES = 200_000
MAX_DEPTH = 16

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def read_config(path: Path) -> dict[str, Any]:
    """Return the file's keys, with `${NAME}` replaced from the environment.

    Scalars stay text until their setting's type is known, since YAML would read the label `NO`
    as false, the id `007` as 7 and the time `22:00` as 1320.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB")
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise ConfigError(f"cannot read config {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}, line {line}: {_problem(error)}") from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{path}: {error.reason}; save it as UTF-8") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested deeper than the limit of {MAX_DEPTH}") from None
    content = None if root is None else _Walk(path).plain(root, 0)
    if content is not None and not isinstance(content, dict):
        raise ConfigError(f"{path} must hold lines of the form `key: value`")
    return content or {}


def _problem(error: yaml.MarkedYAMLError) -> str:
    if re.search("alias|anchor|tag|directive", f"{error.context} {error.problem}"):
        return "a value that starts with * & ! or % needs quotes around it"
    return str(error.problem)


class _Walk:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.visited = 0

    def plain(self, node: yaml.Node, depth: int) -> Any:
        self.visited += 1
        if depth > MAX_DEPTH or self.visited > MAX_NODES:
            raise self._error(node, f"past the limit of {MAX_DEPTH} levels or {MAX_NODES} values")
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if node.tag == _NULL:
            return None
        return _VARIABLE.sub(lambda match: self._variable(node, *match.groups()), node.value)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            name, value = str(key.value).strip(), self.plain(item, depth + 1)
            if key.tag == _MERGE and isinstance(value, dict):
                merged |= value
            elif name in own:
                raise self._error(key, f"the key {name!r} is given twice")
            elif value is not None:
                own[name] = value
        return merged | own

    def _variable(self, node: yaml.Node, name: str, default: str | None) -> str:
        value = os.environ.get(name, default)
        if value is None:
            raise self._error(node, f"the environment variable {name} is not set")
        return value

    def _error(self, node: yaml.Node, problem: str) -> ConfigError:
        return ConfigError(f"{self.path}, line {node.start_mark.line + 1}: {problem}")
