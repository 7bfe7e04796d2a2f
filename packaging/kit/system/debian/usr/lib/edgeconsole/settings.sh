# shellcheck shell=sh
# Exports the EDGECONSOLE_* variables of /etc/default/edgeconsole.

set -a
# shellcheck disable=SC2034
EDGECONSOLE_DATA=/var/lib/edgeconsole
# shellcheck disable=SC2034
EDGECONSOLE_SERVICE_CRONTABS=/etc/edgeconsole.taken-over
if [ -r /etc/default/edgeconsole ]; then . /etc/default/edgeconsole; fi
set +a
