// Package config reads the named warehouses and lakes that jobs may reach, and keeps their secrets out of print.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	defaultFile = "sluice.yaml"
	defaultName = "default"

	defaultScratch          = "sluice-scratch"
	defaultStallTimeout     = 5 * time.Minute
	defaultHeartbeatTimeout = 30 * time.Second
	minHeartbeatTimeout     = 2 * time.Second
)

// Config holds every connection, by name.
type Config struct {
	Warehouses map[string]Warehouse
	Lakes      map[string]Lake
}

// Warehouse is one database and the share of it that Sluice may use.
type Warehouse struct {
	DSN              Secret
	Slots            Slots
	StallTimeout     time.Duration
	HeartbeatTimeout time.Duration
	// NoRawSQL forbids a job's own SQL, its where and query, which would run with all the rights of the login.
	NoRawSQL bool
	// DriverOnly keeps every job off the columnar path.
	DriverOnly bool
}

// Slots limits the concurrency slots in use, as a count or as a share of the warehouse's. The zero value is "auto".
type Slots struct {
	Count   int
	Percent int
}

// Lake is one directory or one folder in Azure Storage.
type Lake struct {
	URL          Secret // may carry a SAS
	WarehouseURL string
	// WarehouseIdentity is how a pool signs in to the lake. If empty, by the lake's own key or SAS, or else as IdentityManaged.
	WarehouseIdentity string
	Scratch           string

	Key              Secret
	SAS              Secret
	ConnectionString Secret
}

// The identities as which a pool can read a lake with no secret.
const (
	IdentityManaged = "managed" // the pool's own
	IdentityCaller  = "caller"  // the Entra login that runs the statement
)

// Load reads the file in SLUICE_CONFIG, or else ./sluice.yaml. With neither, SLUICE_WAREHOUSE and SLUICE_LAKE
// define the connections named "default". Having no connections is not an error until one is looked up.
func Load() (*Config, error) {
	if path := os.Getenv("SLUICE_CONFIG"); path != "" {
		c, err := LoadFile(path)
		if err != nil {
			return nil, fmt.Errorf("SLUICE_CONFIG: %w", err)
		}
		return c, nil
	}
	if _, err := os.Lstat(defaultFile); !errors.Is(err, fs.ErrNotExist) {
		return LoadFile(defaultFile)
	}
	return fromEnvironment()
}

// LoadFile reads one configuration file.
func LoadFile(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	c, err := parse(data, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func fromEnvironment() (*Config, error) {
	c := &Config{Warehouses: map[string]Warehouse{}, Lakes: map[string]Lake{}}
	if dsn := strings.TrimSpace(os.Getenv("SLUICE_WAREHOUSE")); dsn != "" {
		c.Warehouses[defaultName] = Warehouse{DSN: Secret(dsn)}.withDefaults()
	}
	if url := strings.TrimSpace(os.Getenv("SLUICE_LAKE")); url != "" {
		resolved, err := resolveLakeURL(url, ".")
		if err != nil {
			return nil, fmt.Errorf("SLUICE_LAKE: %w", err)
		}
		c.Lakes[defaultName] = Lake{URL: resolved}.withDefaults()
	}
	return c, nil
}

// Warehouse returns the warehouse of that name, with its defaults filled in.
func (c *Config) Warehouse(name string) (Warehouse, error) {
	w, ok := c.Warehouses[name]
	if !ok {
		return Warehouse{}, unknownName("warehouse", name, slices.Sorted(maps.Keys(c.Warehouses)),
			"SLUICE_WAREHOUSE to a DSN such as sqlserver://user:password@host?database=dw")
	}
	return w.withDefaults(), nil
}

// Lake returns the lake of that name, with its defaults filled in.
func (c *Config) Lake(name string) (Lake, error) {
	l, ok := c.Lakes[name]
	if !ok {
		return Lake{}, unknownName("lake", name, slices.Sorted(maps.Keys(c.Lakes)),
			"SLUICE_LAKE to a directory or a URL such as abfss://container@account.dfs.core.windows.net/folder")
	}
	return l.withDefaults(), nil
}

func unknownName(kind, name string, known []string, setting string) error {
	if len(known) > 0 {
		return fmt.Errorf("no %s is named %q; the configured ones are: %s", kind, name, strings.Join(known, ", "))
	}
	return fmt.Errorf("no %s is configured: define %q under %ss in %s (or the file in SLUICE_CONFIG), or, with no file, set %s",
		kind, name, kind, defaultFile, setting)
}

func (w Warehouse) withDefaults() Warehouse {
	w.StallTimeout = cmp.Or(w.StallTimeout, defaultStallTimeout)
	w.HeartbeatTimeout = cmp.Or(w.HeartbeatTimeout, defaultHeartbeatTimeout)
	return w
}

func (l Lake) withDefaults() Lake {
	l.Scratch = cmp.Or(l.Scratch, defaultScratch)
	return l
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// resolveLakeURL makes a directory absolute, so that it means the same from any working directory.
func resolveLakeURL(url, base string) (Secret, error) {
	if urlScheme.MatchString(url) || filepath.IsAbs(url) {
		return Secret(url), nil
	}
	if rest, ok := strings.CutPrefix(url, "~/"); ok {
		home, err := os.UserHomeDir()
		return Secret(filepath.Join(home, rest)), err
	}
	dir, err := filepath.Abs(filepath.Join(base, url))
	return Secret(dir), err
}
