"""Telling QingLong's settings, which logs must not mask, from the credentials that they are stored among."""

from edgeconsole.tasks.secrets import refs
from edgeconsole.tasks.secrets.details import QINGLONG_BUNDLE

_CREDENTIAL_WORDS = (
    "auth ck code cookie credential key mima pass pin psk psw pw secret sess sid sign ticket token"
)
# Longer values that are nobody's password: those of QingLong's stock config.sh, and common choices.
_SETTING_WORDS = (
    "qinglong https://qn.whyour.cn/logo.png active wechat markdown"
    " close daily debug default disable enable error false normal random silent"
)


def looks_like_one(name: str, value: str) -> bool:
    """Outside QingLong's bundle, a value is stored to keep it secret."""
    variable = refs.variable_of(QINGLONG_BUNDLE, name).lower()
    if not name.startswith(QINGLONG_BUNDLE) or any(word in variable for word in _CREDENTIAL_WORDS.split()):
        return False
    is_short_word = value.isalpha() and len(value) <= (4 if value.isascii() else 2)
    # A number, a range or a time, with too few digits for a PIN.
    is_small_number = (
        len(value) <= 8 and not value.strip("0123456789-.:,") and sum(map(str.isdigit, value)) <= 5
    )
    return is_short_word or is_small_number or value.lower() in _SETTING_WORDS.split()
