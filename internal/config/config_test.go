package config_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"
	"golang.org/x/text/encoding/unicode"

	"sluice/internal/config"
)

const sample = `warehouses:
  default:
    dsn: sqlserver://mover:${PASSWORD}@acme.example?database=dw
    slots: auto
  größe:
    dsn: server=db;password=pa$$word$${x}
    slots: "50%"
    stall_timeout: 90s
    heartbeat_timeout: 2s
  fixed:
    dsn: &dsn server=db
    slots: ${SLOTS}
  same:
    dsn: *dsn
lakes:
  default:
    url: data/lake
  azure:
    url: abfss://raw@acme.dfs.core.windows.net/exports
    warehouse_url: https://acme.blob.core.windows.net/raw/exports
    scratch: tmp
    key: ${PASSWORD}
`

func write(t *testing.T, dir, text string) string {
	t.Helper()
	path := filepath.Join(dir, "sluice.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadFile(t *testing.T) {
	t.Setenv("PASSWORD", "a #b: ${c}")
	t.Setenv("SLOTS", "8")
	dir := t.TempDir()
	const stall, heartbeat = 5 * time.Minute, 30 * time.Second
	want := &config.Config{
		Warehouses: map[string]config.Warehouse{
			"default": {DSN: "sqlserver://mover:a%20%23b%3A%20%24%7Bc%7D@acme.example?database=dw", StallTimeout: stall, HeartbeatTimeout: heartbeat},
			"größe":   {DSN: "server=db;password=pa$$word${x}", Slots: config.Slots{Percent: 50}, StallTimeout: 90 * time.Second, HeartbeatTimeout: 2 * time.Second},
			"fixed":   {DSN: "server=db", Slots: config.Slots{Count: 8}, StallTimeout: stall, HeartbeatTimeout: heartbeat},
			"same":    {DSN: "server=db", StallTimeout: stall, HeartbeatTimeout: heartbeat},
		},
		Lakes: map[string]config.Lake{
			"default": {URL: config.Secret(filepath.Join(dir, "data", "lake")), Scratch: "sluice-scratch"},
			"azure": {
				URL: "abfss://raw@acme.dfs.core.windows.net/exports", WarehouseURL: "https://acme.blob.core.windows.net/raw/exports",
				Scratch: "tmp", Key: "a #b: ${c}",
			},
		},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain": sample, "BOM": "\ufeff" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "UTF-16": utf16,
		"document markers": "---\n" + sample + "---\n",
	} {
		got, err := config.LoadFile(write(t, dir, text))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestPasswordReachesTheDriverIntact(t *testing.T) {
	templates := []string{
		"sqlserver://me:${PW}@db:1433?database=dw",
		"sqlserver://db?user id=me&password=${PW}&database=dw",
		"server=db;user id=me;password=${PW};database=dw",
		`server=db; user id=me; password = "${PW}"; database=dw`,
		"odbc:server=db;user id=me;password=${PW};database=dw",
		"odbc:server=db;user id=me;password={${PW}};database=dw",
	}
	passwords := []string{"plain", "p@ss/w#r?d%41:+&=", "x;database=other", `"quoted"`, "{a}}b}", " padded ", "ü${PW}\\'"}
	for _, template := range templates {
		path := write(t, t.TempDir(), "warehouses:\n  w:\n    dsn: "+template)
		for _, password := range passwords {
			t.Setenv("PW", password)
			c, err := config.LoadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got, err := msdsn.Parse(string(c.Warehouses["w"].DSN))
			if err != nil || got.Password != password || got.User != "me" || got.Host != "db" || got.Database != "dw" {
				t.Errorf("%s with %q: password %q, database %q, %v", template, password, got.Password, got.Database, err)
			}
		}
	}
}

func TestWholeDSNFromOneVariable(t *testing.T) {
	path := write(t, t.TempDir(), "warehouses:\n  w:\n    dsn: ${DSN}")
	for _, dsn := range []string{"sqlserver://me:p%40@db?database=dw", `server=db;password="a;b"`, "odbc:server=db;password={a;b}"} {
		t.Setenv("DSN", dsn)
		c, err := config.LoadFile(path)
		if err != nil || string(c.Warehouses["w"].DSN) != dsn {
			t.Errorf("%s was changed: %v", dsn, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	const warehouse = "warehouses:\n  w:\n    dsn: server=db;password=hunter2\n"
	for _, tc := range []struct{ text, want string }{
		{"warehouse:\n  w: {}", "line 1: warehouse: unknown key; the keys here are lakes, warehouses"},
		{warehouse + "    password: hunter2", "line 4: warehouses.w.password: unknown key"},
		{warehouse + "    dsn: hunter2", "line 4: warehouses.w.dsn: duplicate key, first given on line 3"},
		{warehouse + "  w:\n    dsn: hunter2", "line 4: warehouses.w: duplicate key"},
		{warehouse + "    slots: 0", "slots: must be auto"},
		{warehouse + "    slots: 150%", "slots: must be auto"},
		{warehouse + "    slots: 2.5", "slots: must be auto"},
		{warehouse + "    stall_timeout: 30", "stall_timeout: must be a duration with a unit"},
		{warehouse + "    heartbeat_timeout: 1s", "must be at least 2s"},
		{warehouse + "---\nlakes:", "second YAML document"},
		{warehouse + "\tslots: 1", "not valid YAML"},
		{"warehouses:\n  w:\n    slots: 1", "line 2: warehouses.w: dsn is missing"},
		{"warehouses:\n  w: sqlserver://me:hunter2@db", `warehouses.w: must hold "key: value" lines`},
		{"warehouses:\n  w: {dsn:sqlserver://me:hunter2@db}", "unknown key"},
		{"warehouses:\n  w:\n    dsn: hunter2${SLUICE_UNSET}", "line 3: warehouses.w.dsn: the environment variable SLUICE_UNSET is not set"},
		{"warehouses:\n  w:\n    dsn: a${hunter2", "does not begin a variable"},
		{"warehouses:\n  w:\n    dsn: user\u00a0id=me;password=hunter2", "no-break space"},
		{"lakes:\n  l:\n    key: *hunter2", "put it in quotes"},
		{"lakes:\n  l:\n    key: !hunter2", "put the value in quotes"},
		{"lakes:\n  l:\n    key: [hunter2]", "must be a single value"},
		{"lakes:\n  l:\n    key: hunter2", "url is missing"},
		{"hunter2", "the file must hold"},
	} {
		_, err := config.LoadFile(write(t, t.TempDir(), tc.text))
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q and no password", tc.text, err, tc.want)
		}
	}
}

func TestLoadPrecedence(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"SLUICE_CONFIG", "SLUICE_WAREHOUSE", "SLUICE_LAKE"} {
		t.Setenv(name, "")
	}
	expect := func(want string) {
		t.Helper()
		c, err := config.Load()
		var l config.Lake
		if err == nil {
			l, err = c.Lake("default")
		}
		if got := fmt.Sprint(string(l.URL), err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("set SLUICE_LAKE")
	t.Setenv("SLUICE_LAKE", "from-env")
	expect(filepath.Join(dir, "from-env"))
	write(t, dir, "lakes: {default: {url: from-file}}")
	expect(filepath.Join(dir, "from-file"))
	t.Setenv("SLUICE_CONFIG", write(t, t.TempDir(), "lakes: {b: {url: x}, a: {url: y}}"))
	expect("the configured ones are: a, b")
	t.Setenv("SLUICE_CONFIG", "missing.yaml")
	expect("SLUICE_CONFIG: read configuration: open missing.yaml")
}

func TestLookupFillsDefaults(t *testing.T) {
	c := config.Config{Warehouses: map[string]config.Warehouse{"w": {DSN: "x"}}, Lakes: map[string]config.Lake{"l": {URL: "x"}}}
	if w, err := c.Warehouse("w"); err != nil || w.StallTimeout != 5*time.Minute || w.HeartbeatTimeout != 30*time.Second {
		t.Errorf("got %+v, %v", w, err)
	}
	if l, err := c.Lake("l"); err != nil || l.Scratch != "sluice-scratch" {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestHome(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	for value, want := range map[string]string{"": ".sluice", "state": "state"} {
		t.Setenv("SLUICE_HOME", value)
		if got, err := config.Home(); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("SLUICE_HOME=%s: got %s, %v", value, got, err)
		}
	}
}

func TestSecretNeverShows(t *testing.T) {
	l := config.Lake{URL: "hunter2", Key: "hunter2"}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %q", l, l, l, l.Key, l.Key)
	slog.New(slog.NewTextHandler(&out, nil)).Info("lake", "key", l.Key, "lake", l)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("lake", "key", l.Key, "lake", l)
	if err := json.NewEncoder(&out).Encode(l); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "hunter2") {
		t.Error(out.String())
	}
}

func TestRawSQL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sluice.yaml")
	load := func(line string) (*config.Config, error) {
		if err := os.WriteFile(path, []byte("warehouses:\n  w:\n    dsn: server=db\n    "+line), 0o600); err != nil {
			t.Fatal(err)
		}
		return config.LoadFile(path)
	}
	for line, forbidden := range map[string]bool{"": false, "raw_sql: true": false, "raw_sql: false": true, "raw_sql: False": true} {
		if c, err := load(line); err != nil || c.Warehouses["w"].NoRawSQL != forbidden {
			t.Errorf("%q gives %+v, %v", line, c, err)
		}
	}
	if _, err := load("raw_sql: no"); err == nil || !strings.Contains(err.Error(), "raw_sql: must be true or false") {
		t.Errorf("raw_sql: no gives %v", err)
	}
}

func TestTransfer(t *testing.T) {
	load := func(line string) (*config.Config, error) {
		return config.LoadFile(write(t, t.TempDir(), "warehouses:\n  w:\n    dsn: server=db\n    "+line+"\n"))
	}
	for line, driverOnly := range map[string]bool{"": false, "transfer: auto": false, "transfer: driver": true, "transfer: Driver": true} {
		if c, err := load(line); err != nil || c.Warehouses["w"].DriverOnly != driverOnly {
			t.Errorf("%q gives %+v, %v", line, c, err)
		}
	}
	if _, err := load("transfer: columnar"); err == nil || !strings.Contains(err.Error(), "transfer: must be auto or driver") {
		t.Errorf("transfer: columnar gives %v", err)
	}
}
