package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// parse reads a configuration whose relative directories lie below dir. It walks the YAML nodes itself, because
// the library's decoding errors quote values, and a value here may be a password.
func parse(data []byte, dir string) (*Config, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	c := &Config{Warehouses: map[string]Warehouse{}, Lakes: map[string]Lake{}}
	err = entry{value: root, line: root.Line}.read(keys{
		"warehouses": named(c.Warehouses, parseWarehouse),
		"lakes":      named(c.Lakes, func(e entry) (Lake, error) { return parseLake(e, dir) }),
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func parseDocument(data []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for found := false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"):
			return nil, errors.New("a value begins with * but names no YAML anchor: put it in quotes")
		case err != nil:
			return nil, fmt.Errorf("not valid YAML: %s; look for tabs, no-break spaces and values that need quotes",
				strings.TrimPrefix(err.Error(), "yaml: "))
		case isNull(document.Content[0]):
		case found:
			return nil, fmt.Errorf("line %d: a second YAML document begins; keep all connections in one", document.Line)
		default:
			root, found = document.Content[0], true
		}
	}
}

func parseWarehouse(e entry) (Warehouse, error) {
	var w Warehouse
	err := e.read(keys{
		"dsn":               scalar(&w.DSN, expandDSN, asText),
		"slots":             scalar(&w.Slots, expand, asSlots),
		"stall_timeout":     scalar(&w.StallTimeout, expand, asDuration(time.Millisecond)),
		"heartbeat_timeout": scalar(&w.HeartbeatTimeout, expand, asDuration(minHeartbeatTimeout)),
		"raw_sql":           scalar(&w.NoRawSQL, expand, asForbidden),
		"transfer":          scalar(&w.DriverOnly, expand, asDriverOnly),
	})
	if err == nil && w.DSN == "" {
		err = e.errorf("dsn is missing or empty")
	}
	return w.withDefaults(), err
}

func parseLake(e entry, dir string) (Lake, error) {
	var l Lake
	err := e.read(keys{
		"url":                scalar(&l.URL, expand, asText),
		"warehouse_url":      scalar(&l.WarehouseURL, expand, asText),
		"warehouse_identity": scalar(&l.WarehouseIdentity, expand, asIdentity),
		"scratch":            scalar(&l.Scratch, expand, asText),
		"key":                scalar(&l.Key, expand, asText),
		"sas":                scalar(&l.SAS, expand, asText),
		"connection_string":  scalar(&l.ConnectionString, expand, asText),
	})
	if err != nil {
		return Lake{}, err
	}
	if l.URL == "" {
		return Lake{}, e.errorf("url is missing or empty")
	}
	if l.URL, err = resolveLakeURL(string(l.URL), dir); err != nil {
		return Lake{}, e.errorf("url: %w", err)
	}
	return l.withDefaults(), nil
}

func asText[T ~string](text string) (T, error) { return T(text), nil }

// asForbidden reads whether something is allowed as its opposite, so that the zero value allows it.
func asForbidden(text string) (bool, error) {
	if text = strings.ToLower(text); text != "true" && text != "false" {
		return false, errors.New("must be true or false")
	}
	return text == "false", nil
}

func asDriverOnly(text string) (bool, error) {
	if text = strings.ToLower(text); text != "auto" && text != "driver" {
		return false, errors.New("must be auto or driver")
	}
	return text == "driver", nil
}

func asIdentity(text string) (string, error) {
	if text = strings.ToLower(text); text != IdentityManaged && text != IdentityCaller {
		return "", errors.New("must be managed or caller")
	}
	return text, nil
}

func asSlots(text string) (Slots, error) {
	if strings.EqualFold(text, "auto") {
		return Slots{}, nil
	}
	number, isPercent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(strings.TrimSpace(number))
	switch {
	case err != nil || n < 1 || isPercent && n > 100:
		return Slots{}, errors.New(`must be auto, a whole number from 1 up, or a share from "1%" to "100%"`)
	case isPercent:
		return Slots{Percent: n}, nil
	default:
		return Slots{Count: n}, nil
	}
}

func asDuration(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil {
			return 0, errors.New("must be a duration with a unit, such as 30s or 5m")
		}
		if d < least {
			return 0, fmt.Errorf("must be at least %s", least)
		}
		return d, nil
	}
}

// entry is one key of the file with its value.
type entry struct {
	key   string
	path  string // the keys that lead here, for messages
	line  int
	value *yaml.Node
}

// keys says how to read each key that a mapping may have.
type keys map[string]func(entry) error

func scalar[T any](into *T, expand func(string) (string, error), convert func(string) (T, error)) func(entry) error {
	return func(e entry) error {
		if e.value.Kind != yaml.ScalarNode {
			return e.errorf("must be a single value; put it in quotes if it begins with { or [")
		}
		if !strings.HasPrefix(e.value.ShortTag(), "!!") {
			return e.errorf("YAML reads a leading ! as a tag: put the value in quotes")
		}
		if isNull(e.value) {
			return nil
		}
		text := strings.TrimSpace(e.value.Value)
		if strings.Contains(text, "\u00a0") {
			// It looks like a space, but the driver would not know "user id" with one, and would ignore that setting.
			return e.errorf("holds a no-break space, as text copied from a web page may; type a plain space, or use a ${VARIABLE}")
		}
		text, err := expand(text)
		if err == nil {
			*into, err = convert(strings.TrimSpace(text))
		}
		if err != nil {
			return e.errorf("%w", err)
		}
		return nil
	}
}

func named[T any](into map[string]T, parse func(entry) (T, error)) func(entry) error {
	return func(e entry) error {
		connections, err := e.children()
		if err != nil {
			return err
		}
		for _, c := range connections {
			if into[c.key], err = parse(c); err != nil {
				return err
			}
		}
		return nil
	}
}

func (e entry) read(known keys) error {
	children, err := e.children()
	if err != nil {
		return err
	}
	for _, child := range children {
		read, ok := known[child.key]
		if !ok {
			return child.errorf("unknown key; the keys here are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if err := read(child); err != nil {
			return err
		}
	}
	return nil
}

// plainKey matches keys that are safe to quote. A missing space after a colon can turn a whole DSN into a key.
var plainKey = regexp.MustCompile(`^[\pL\pN_ .<-]{1,40}$`)

func (e entry) children() ([]entry, error) {
	if isNull(e.value) {
		return nil, nil
	}
	if e.value.Kind != yaml.MappingNode {
		return nil, e.errorf(`must hold "key: value" lines, with a space after each colon`)
	}
	var children []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(e.value.Content, 2) {
		child := entry{key: pair[0].Value, path: pair[0].Value, line: pair[0].Line, value: pair[1]}
		if !plainKey.MatchString(child.key) {
			child.path = mask
		}
		if e.path != "" {
			child.path = e.path + "." + child.path
		}
		if child.value.Kind == yaml.AliasNode {
			child.value = child.value.Alias
		}
		if first, ok := seen[child.key]; ok {
			return nil, child.errorf("duplicate key, first given on line %d", first)
		}
		seen[child.key] = child.line
		children = append(children, child)
	}
	return children, nil
}

func (e entry) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if e.path == "" {
		return fmt.Errorf("line %d: the file %w", e.line, err)
	}
	return fmt.Errorf("line %d: %s: %w", e.line, e.path, err)
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }
