# shellcheck shell=sh
# Exports /etc/config/edgeconsole as EDGECONSOLE_* variables. One that is set already wins.

# Asking uci for each option in turn would slow every command down.
uci_section=$(uci -q show edgeconsole.main) || true

# Usage: export_option OPTION VARIABLE [DEFAULT]
export_option() {
	eval "option_value=\${$2-}"
	# uci joins the items of a list with spaces, which is how edgeconsole reads one.
	case $uci_section in
	*"edgeconsole.main.$1="*) option_value=${option_value:-$(uci -q get "edgeconsole.main.$1")} ;;
	*) option_value=${option_value:-${3-}} ;;
	esac
	[ -z "$option_value" ] || export "$2=$option_value"
}

export_option data EDGECONSOLE_DATA /etc/edgeconsole
export_option runtime EDGECONSOLE_RUNTIME /var/run/edgeconsole
export_option evidence EDGECONSOLE_EVIDENCE
export_option evidence_quota_mib EDGECONSOLE_EVIDENCE_QUOTA_MIB
export_option profile EDGECONSOLE_PROFILE
export_option console EDGECONSOLE_CONSOLE 0
export_option listen EDGECONSOLE_LISTEN
export_option device_listen EDGECONSOLE_DEVICE_LISTEN
export_option allow_host EDGECONSOLE_ALLOW_HOST
export_option doze_after EDGECONSOLE_DOZE_AFTER
export_option doze_shell EDGECONSOLE_DOZE_SHELL
export_option metrics_file EDGECONSOLE_METRICS_FILE
export EDGECONSOLE_SERVICE_CRONTABS=/etc/edgeconsole.taken-over
[ ! -x /www/cgi-bin/edgeconsole ] || export EDGECONSOLE_LUCI=/var/run/edgeconsole-luci

# UCI has more words for a boolean.
case $EDGECONSOLE_CONSOLE in
on | true | yes | enabled) EDGECONSOLE_CONSOLE=1 ;;
off | false | no | disabled) EDGECONSOLE_CONSOLE=0 ;;
esac
