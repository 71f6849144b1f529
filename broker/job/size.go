package job

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const sizePrefixes = "KMGTP"

// ParseSize reads an amount of memory or storage: "2G", "512MiB", "1.5 GB".
// G and GiB count in 1,024s, as Slurm and Docker do, and GB in 1,000s. It
// refuses any bare number but 0.
func ParseSize(s string) (Size, error) {
	text := strings.ToUpper(strings.TrimSpace(s))
	if text == "0" {
		return 0, nil
	}
	if isNumber(text) {
		return 0, fmt.Errorf("%.40q has no unit; write %[2]sM or %[2]sG", s, text)
	}
	number, unit, rest := cutQuantity(text)
	if number == "" || rest != "" || sizeUnit(unit) == 0 {
		return 0, fmt.Errorf("%.40q is not a size; write one such as 512M or 2G", s)
	}
	value, err := parseDecimal(number)
	if err != nil {
		return 0, err
	}
	bytes := math.Round(value * sizeUnit(unit))
	if bytes >= math.MaxInt64 {
		return 0, fmt.Errorf("%.40q is larger than the limit of 8,191 PiB", s)
	}
	return Size(bytes), nil
}

func sizeUnit(name string) float64 {
	switch name {
	case "":
		return 0
	case "B", "BYTE", "BYTES":
		return 1
	}
	power := float64(strings.IndexByte(sizePrefixes, name[0]) + 1)
	switch suffix := name[1:]; {
	case power > 0 && (suffix == "" || suffix == "I" || suffix == "IB"):
		return math.Pow(1024, power)
	case power > 0 && suffix == "B":
		return math.Pow(1000, power)
	}
	return 0
}

// String writes s for people, rounded: "512B", "100MiB", "1.5GiB".
func (s Size) String() string {
	value, unit := float64(s), "B"
	for _, prefix := range sizePrefixes {
		if math.Abs(value) < 1023.95 {
			break
		}
		value, unit = value/1024, string(prefix)+"iB"
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + unit
}
