"""Names without what tells one pod or machine from the next."""

import re

_PARTS = re.compile(
    r"""(?P<kept>
          \b(?:service|app|job|deployment|namespace|cluster|site)(?:_name)?=[^,}]*
        | (?<==)[a-z]{3,}\d(?=-)          # web2-…
        )
      | (?: -[a-z]{5}\b(?!-) | -[b-df-hj-np-tv-z]{5,}\b | [-:]?\b[a-f]{4,}(?=-\w*\d)
          | [-:]?(?<![a-z0-9])[a-z]*\d[a-z0-9]*
        )+""",
    re.VERBOSE | re.IGNORECASE,
)


def family_name(name: str) -> str:
    """`cpu{pod=api-7d9f8b6c5-x2k4q}` and `cpu{pod=api-17}` are both `cpu{pod=api*}`."""
    return _PARTS.sub(lambda part: part["kept"] or "*", name)
