"""A recogniser for Java and JavaScript expressions.

It finds where calls and their arguments lie, and whether the text is source at all. The bodies of
functions and classes need only balance their brackets.
"""

import re
from typing import Literal, NamedTuple

from callwright.scoring.bfcl.outputs import Undecodable
from callwright.syntax.literals import skip_space

Kind = Literal["name", "path", "text", "call", "new", "new_array", "assign", "sequence", "other"]


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    on_new_line: bool


class Node(NamedTuple):
    """An expression that covers ``tokens[first:last]``."""

    kind: Kind
    first: int
    last: int
    parts: tuple["Node", ...] = ()
    """The callee or type and then the arguments; or the two sides of an assignment."""


_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*(?s:.*?)\*/)*+")
_TOKEN = r"""(?x)
    (?P<text>{text})
  | (?P<number>0[xXbBoO][\da-fA-F_]+[lLn]? | \d[\d_]*+[{whole}]
        | (?:\d[\d_]*+(?:\.[\d_]*+)?|\.\d[\d_]*+)(?:[eE][+-]?\d+)?[{suffix}]?)
  | (?P<name>(?:[^\W\d]|\$)[\w$]*+)
  | (?P<mark>{marks}|\+\+|--|&&|\|\||<<=?|[-+*/%&|^=!<]=|[-+*/%&|^=!<>~?:;,.()\[\]{{}}@])
"""
_QUOTED = r""" "(?:[^"\\{0}]|\\[\s\S])*+" | '(?:[^'\\\n]|\\[\s\S])*+' """
_JAVA_TOKEN = re.compile(
    _TOKEN.format(text=_QUOTED.format("") + r"(?<!'')", whole="lL", suffix="fFdD", marks="->|::")
)
_JS_TOKEN = re.compile(
    _TOKEN.format(
        text=_QUOTED.format(r"\n") + r"| `(?:[^`\\]|\\[\s\S])*+`",
        whole="n",
        suffix="n",
        marks=r"=>|[=!]==|\.\.\.|\*\*=?|\?\?=?|\?\.(?!\d)",
    )
)
_REGEX = re.compile(r"(?P<regex>/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/[a-z]*)")
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", "**=", "??="}
_BINARY = {*"+-*/%&|^<", "&&", "||", "==", "!=", "<=", "<<", "instanceof"}
_JS_BINARY = {*_BINARY, "===", "!==", "**", "??", "in"}
_PREFIXES = {"+", "-", "!", "~", "++", "--"}
_JS_PREFIXES = {*_PREFIXES, "typeof", "void", "delete", "await"}
_KEYWORD_VALUES = {"true", "false", "null", "this", "undefined"}


def tokenize(source: str, java: bool) -> list[Token]:
    pattern = _JAVA_TOKEN if java else _JS_TOKEN
    tokens: list[Token] = []
    at = 0
    while True:
        start = skip_space(source, at, _GAP)
        if start == len(source):
            return [*tokens, Token("end", "", start, start, True)]
        if source.startswith("/*", start):
            raise Undecodable("a comment is never closed")
        after_value = tokens and (tokens[-1].kind != "mark" or tokens[-1].text in ")]}")
        regex = None if java or after_value else _REGEX.match(source, start)
        if not (match := regex or pattern.match(source, start)):
            raise Undecodable(f"unexpected {source[start]!r}")
        on_new_line = "\n" in source[at:start]
        at = match.end()
        tokens.append(Token(match.lastgroup or "", match[0], start, at, on_new_line))


class Parser:
    """Recursive descent over what the two languages share. Raises ``Undecodable``."""

    def __init__(self, source: str, java: bool) -> None:
        self.java = java
        self.tokens = tokenize(source, java)
        self.at = 0
        self.wholes: dict[int, Node] = {}
        """The longest call or ``new`` that starts at each token."""
        self._closers = _match_brackets(self.tokens)

    def statements(self) -> list[Node]:
        found = []
        while self._next.kind != "end":
            if self._take(";"):
                continue
            first = self.at
            declares = self._declaration()
            node = self._expression() if self.java else self._sequence()
            found.append(self._node("other", first, node) if declares else node)
            # The official Java grammar supplies a semicolon too, though not after a bare name.
            bare = node.kind == "path" or (node.kind == "name" and self._next.kind != "end")
            may_break = not self.java or declares or not bare
            if not (may_break and self._next.on_new_line):
                self._expect(";")
        return found

    @property
    def _next(self) -> Token:
        return self.tokens[self.at]

    def _take(self, *texts: str) -> bool:
        taken = self._next.text in texts
        self.at += taken
        return taken

    def _expect(self, text: str) -> None:
        if not self._take(text):
            raise self._unexpected()

    def _unexpected(self) -> Undecodable:
        return Undecodable(f"unexpected {self._next.text[:20] or 'end'!r}")

    def _name(self) -> None:
        if self._next.kind != "name":
            raise self._unexpected()
        self.at += 1

    def _skip(self, opener: str) -> bool:
        """Step over a bracketed stretch, if one starts here."""
        if self._next.text != opener:
            return False
        self.at = self._closers[self.at] + 1
        return True

    def _node(self, kind: Kind, first: int, *parts: Node) -> Node:
        node = Node(kind, first, self.at, parts)
        if kind in ("call", "new", "new_array"):
            self.wholes[first] = node
        return node

    def _declaration(self) -> bool:
        """Step over the ``var`` or the type that opens a declaration."""
        if self._take("return"):
            return True
        if not self.java:
            return self._take("var", "let", "const")
        first = self.at
        named = self._next.text != "new" and self._type() and self._next.kind == "name"
        if named and self.tokens[self.at + 1].text in ("=", ";", ""):
            return True
        self.at = first
        return False

    def _type(self) -> bool:
        if self._next.kind != "name":
            return False
        self.at += 1
        while self._next.text == "." and self.tokens[self.at + 1].kind == "name":
            self.at += 2
        if self._take("<"):
            while self._next.kind == "name" or self._next.text in (",", "?"):
                if not self._take(",", "?", "extends", "super") and not self._type():
                    return False
            if not self._take(">"):
                return False
        while self._next.text == "[" and self._closers[self.at] == self.at + 1:
            self.at += 2
        return True

    def _sequence(self) -> Node:
        node = self._expression()
        while self._take(","):
            self._expression()
            node = self._node("sequence", node.first)
        return node

    def _expression(self) -> Node:
        first = self.at
        if self._lambda():
            return self._node("other", first)
        node = self._unary()
        if self._next.text in _ASSIGNMENTS:
            if node.kind in ("text", "call", "new"):
                raise self._unexpected()
            kind: Kind = "assign" if self._next.text == "=" else "other"
            self.at += 1
            value = self._expression()
            return self._node(kind, first, node, value)
        while self._binary_operator():
            self._unary()
            node = self._node("other", first)
        if self._take("?"):
            self._expression()
            self._expect(":")
            self._expression()
            node = self._node("other", first)
        return node

    def _binary_operator(self) -> bool:
        if not self._take(">"):  # read a character at a time, as it also closes generic types
            return self._take(*(_BINARY if self.java else _JS_BINARY))
        while self._next.start == self.tokens[self.at - 1].end and self._take(">", "="):
            pass
        return True

    def _lambda(self) -> bool:
        head = self.at + (not self.java and self._next.text == "async")
        if self.tokens[head].kind != "name" and self.tokens[head].text != "(":
            return False
        arrow = self._closers.get(head, head) + 1
        if self.tokens[arrow].text != ("->" if self.java else "=>"):
            return False
        self.at = arrow + 1
        if not self._skip("{"):
            self._expression()
        return True

    def _unary(self) -> Node:
        first = self.at
        while self._take(*(_PREFIXES if self.java else _JS_PREFIXES)) or self._cast():
            pass
        node = self._postfix(self._primary())
        return node if node.first == first else self._node("other", first)

    def _cast(self) -> bool:
        first = self.at
        is_type = self.java and self._take("(") and self._type() and self._take(")")
        if is_type and (self._next.kind in ("name", "number", "text") or self._next.text == "("):
            return True
        self.at = first
        return False

    def _postfix(self, node: Node, calls: bool = True) -> Node:
        first = node.first
        while True:
            if self._take(".", "?.", "::"):
                self._name()
                node = self._node("path", first)
            elif calls and self._next.text == "(":
                if self.java and node.kind not in ("name", "path"):
                    raise self._unexpected()
                self.at += 1
                arguments = self._items(")")
                node = self._node("call", first, node, *arguments)
            elif self._take("["):
                if not (self.java and self._take("]")):
                    self._expression() if self.java else self._sequence()
                    self._expect("]")
                node = self._node("other", first)
            elif self._take("++", "--"):
                node = self._node("other", first)
            else:
                return node

    def _items(self, closer: str) -> list[Node]:
        items = []
        while not self._take(closer):
            if not self.java and self._take(","):
                continue
            spreads = self._take("...")
            item = self._expression()
            items.append(self._node("other", item.first - 1) if spreads else item)
            if self._next.text != closer:
                self._expect(",")
                if self.java and self._next.text == closer:
                    raise self._unexpected()
        return items

    def _primary(self) -> Node:
        first, token = self.at, self._next
        if self._take("new"):
            return self._java_new(first) if self.java else self._js_new(first)
        if not self.java and self._js_literal():
            return self._node("other", first)
        # The official grammar reads a Java text in brackets as an index into a missing name.
        if self._take("(") or (first == 0 and self._take("[")):
            inner = self._expression() if self.java else self._sequence()
            self._expect(_CLOSER[token.text])
            return self._node("other", first, inner)
        if token.kind in ("mark", "end"):
            raise self._unexpected()
        self.at += 1
        if token.kind == "name" and token.text not in _KEYWORD_VALUES:
            return self._node("name", first)
        return self._node("text" if token.kind == "text" else "other", first)

    def _java_new(self, first: int) -> Node:
        if not self._type():
            raise self._unexpected()
        made = self._node("other", first + 1)
        is_array = self.tokens[self.at - 1].text == "]"
        if not is_array and self._take("("):
            arguments = self._items(")")
            self._skip("{")
            return self._node("new", first, made, *arguments)
        if not is_array:
            raise self._unexpected()
        self._initializer()
        return self._node("new_array", first)

    def _initializer(self) -> None:
        self._expect("{")
        while not self._take("}"):
            self._initializer() if self._next.text == "{" else self._expression()
            if self._next.text != "}":
                self._expect(",")

    def _js_new(self, first: int) -> Node:
        self._postfix(self._primary(), calls=False)
        if self._take("("):
            self._items(")")
        return self._node("other", first)

    def _js_literal(self) -> bool:
        """Step over an array, an object or a function, if one starts here."""
        if self._next.text == "async" and self.tokens[self.at + 1].text == "function":
            self.at += 1
        if self._take("function"):
            self._take("*")
            self.at += self._next.kind == "name"
            self._js_body()
        elif self._take("["):
            self._items("]")
        elif self._take("{"):
            while not self._take("}"):
                self._js_member()
                if self._next.text != "}":
                    self._expect(",")
        else:
            return False
        return True

    def _js_member(self) -> None:
        key = self._next
        if self._take("..."):
            self._expression()
            return
        if not self._skip("["):
            if key.kind in ("mark", "end"):
                raise self._unexpected()
            self.at += 1
        if self._take(":"):
            self._expression()
        elif self._next.text == "(" or key.kind != "name":
            self._js_body()

    def _js_body(self) -> None:
        if not (self._skip("(") and self._skip("{")):
            raise self._unexpected()


def _match_brackets(tokens: list[Token]) -> dict[int, int]:
    closers, open_ = {}, []
    for index, token in enumerate(tokens):
        if token.text in _CLOSER:
            open_.append(index)
        elif token.text in (")", "]", "}"):
            if not open_ or _CLOSER[tokens[open_[-1]].text] != token.text:
                raise Undecodable(f"unexpected {token.text!r}")
            closers[open_.pop()] = index
    if open_:
        raise Undecodable(f"a {tokens[open_[-1]].text!r} is never closed")
    return closers
