"""The HTTP status of each kind of refusal."""

from edgeconsole import errors

_BY_KIND = {
    errors.BadInput: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Unacceptable: 422,
    errors.ProofRequired: 428,
    errors.Unavailable: 503,
}
# HTTP has a more exact status for these.
_BY_CODE = {
    "request_body_too_large": 413,
    "unsupported_media_type": 415,
    "host_not_allowed": 421,
    "request_headers_too_large": 431,
    "evidence_full": 507,
}


def status_of(refusal: errors.Refusal) -> int:
    return _BY_CODE.get(refusal.code) or next(
        status for kind, status in _BY_KIND.items() if isinstance(refusal, kind)
    )
