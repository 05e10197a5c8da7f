package convert

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/schema"
)

var (
	plainNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	grouped     = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
	withComma   = regexp.MustCompile(`^[-+]?\d[\d.]*,[\d.,]*\d$`)
	swapMarks   = strings.NewReplacer(",", ".", ".", ",")
)

// Plain returns a number with a point as its decimal mark and no thousands separators.
func Plain(text, decimal string) (string, error) {
	if decimal == "," {
		text = swapMarks.Replace(text)
	}
	if strings.Contains(text, ",") {
		if decimal == "" && withComma.MatchString(text) {
			return "", fmt.Errorf("%w: its comma could mark decimals or thousands. Say which mark the file uses for decimals, with --decimal comma or --decimal point", ErrAmbiguous)
		}
		if grouped.MatchString(text) {
			text = strings.ReplaceAll(text, ",", "")
		}
	}
	if allDigits := text != "" && strings.Trim(text, "0123456789") == ""; !allDigits && !plainNumber.MatchString(text) {
		return "", errors.New("is not a number")
	}
	return strings.TrimPrefix(text, "+"), nil
}

func parseNumber(text string, to schema.Column, decimal string) (schema.Value, error) {
	if to.Kind() == schema.Bool {
		if bit, ok := map[string]int64{"false": 0, "true": 1}[strings.ToLower(text)]; ok {
			return schema.Value{Int: bit}, nil
		}
	}
	text, err := Plain(text, decimal)
	if err != nil {
		return schema.Value{}, err
	}
	mantissa, _, hasExponent := strings.Cut(strings.ToLower(text), "e")
	if to.Approximate() {
		f, err := strconv.ParseFloat(text, floatBits(to))
		if err != nil || f == 0 && strings.ContainsAny(mantissa, "123456789") {
			return schema.Value{}, outOfRange(to)
		}
		// A whole number must come back as written, as it may be a key.
		digits := strings.TrimLeft(text, "-0")
		if !strings.ContainsAny(text, ".eE") && f != 0 && digits != strconv.FormatFloat(math.Abs(f), 'f', 0, 64) && digits != strconv.FormatFloat(math.Abs(f), 'f', -1, floatBits(to)) {
			return schema.Value{}, fmt.Errorf("has more digits than %s holds", to.SQL())
		}
		return schema.Value{Float: f}, nil
	}
	if hasExponent {
		exact, _ := new(big.Rat).SetString(text) // Plain has checked it
		places, _ := exact.FloatPrec()
		text = exact.FloatString(places)
	}
	if _, fraction, _ := strings.Cut(text, "."); len(strings.TrimRight(fraction, "0")) > to.Scale {
		return schema.Value{}, fmt.Errorf("has more decimals than %s holds", to.SQL())
	}
	digits := to
	if to.Kind() != schema.Decimal {
		digits.Precision = 19
	}
	v, err := schema.ParseDecimal([]byte(text), digits)
	if err != nil || !inRange(v, to) {
		return schema.Value{}, outOfRange(to)
	}
	return v, nil
}

func floatBits(c schema.Column) int {
	if c.Kind() == schema.Float32 {
		return 32
	}
	return 64
}

func outOfRange(to schema.Column) error { return fmt.Errorf("is out of the range of %s", to.SQL()) }

// inRange checks the limits that a type has beyond its number of digits.
func inRange(v schema.Value, to schema.Column) bool {
	if to.Type == "decimal" {
		return true
	}
	lo, hi := limits(to)
	return v.High == v.Int>>63 && v.Int >= lo && v.Int <= hi
}

// limits returns the range of a bit, an integer or an unscaled amount of money.
func limits(to schema.Column) (lo, hi int64) {
	switch to.Type {
	case "bit":
		return 0, 1
	case "smallmoney":
		return math.MinInt32, math.MaxInt32
	default:
		return to.KeyRange()
	}
}

func betweenNumbers(from, to schema.Column) Func {
	whole := func(c schema.Column) bool { return c.Exact() && c.Kind() != schema.Decimal }
	return func(v schema.Value) (schema.Value, error) {
		if whole(from) {
			v.High = v.Int >> 63
		}
		switch {
		case from.Approximate() && (math.IsNaN(v.Float) || math.IsInf(v.Float, 0)):
			return v, errors.New("is not a number that SQL Server can store")
		case from.Approximate() && to.Approximate():
			if to.Kind() == schema.Float32 {
				narrow := float64(float32(v.Float))
				if math.IsInf(narrow, 0) || narrow == 0 && v.Float != 0 {
					return v, outOfRange(to)
				}
				v.Float = narrow
			}
			return v, nil
		case whole(from) && whole(to) && inRange(v, to):
			return v, nil
		case from.Kind() == schema.Decimal && to.Kind() == schema.Decimal && from.Scale == to.Scale && fewDigits(v, to) && inRange(v, to):
			return v, nil
		}
		text := Text(v, from)
		out, err := parseNumber(text, to, ".")
		if err == nil && from.IsInteger() && to.Approximate() && strconv.FormatFloat(out.Float, 'f', 0, 64) != text {
			return out, fmt.Errorf("has more digits than %s holds", to.SQL())
		}
		return out, err
	}
}

// fewDigits is a quick test that a decimal is within a precision. A file need not keep to the one that it declares.
func fewDigits(v schema.Value, to schema.Column) bool {
	lo, hi := to.KeyRange()
	return v.High == v.Int>>63 && v.Int >= lo && v.Int <= hi
}
