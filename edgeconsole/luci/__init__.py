"""The way in from LuCI, OpenWrt's web interface. The app itself is in packaging/luci."""
