#!/bin/sh
# calibrate.sh MTL IN OUT: turns the counts of bands 3 and 4 into radiance, in
# hundredths of W/(m² sr µm), by the figures in the product's metadata.
set -e
scale() {
	tr -d '\000' < "$1" | awk -v band="$2" '
		{ value[$1] = $3 }
		END {
			if (value["RADIANCE_MAXIMUM_BAND_" band] == "") {
				print "the metadata has no radiance for band " band > "/dev/stderr"
				exit 1
			}
			print value["QUANTIZE_CAL_MIN_BAND_" band], value["QUANTIZE_CAL_MAX_BAND_" band],
				100 * value["RADIANCE_MINIMUM_BAND_" band], 100 * value["RADIANCE_MAXIMUM_BAND_" band]
		}'
}
red=$(scale "$1" 3)
nir=$(scale "$1" 4)
# Each of the two is four arguments.
gdal_translate -q -ot UInt16 -scale_1 $red -scale_2 $nir -co COMPRESS=DEFLATE "$2" "$3"
