#!/bin/sh
# check.sh BAND...: fails unless each band has coordinates, and can be read to its end.
for band; do
	info=$(gdalinfo -checksum "$band" 2>&1) || info="ERROR: $info"
	case $info in
	*ERROR*) echo "$band is damaged: $(echo "$info" | grep -m 1 ERROR)" >&2; exit 1 ;;
	*"Origin = "*) ;;
	*) echo "$band has no coordinates" >&2; exit 1 ;;
	esac
done
