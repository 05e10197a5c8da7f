package tds

import (
	"bytes"
	"io"
)

// Tape keeps the first bytes that come from the server, so that the driver can decode the very same.
type Tape struct {
	// Cut says that more has come than is kept.
	Cut bool

	conn   *Conn
	source io.Reader
	limit  int
	kept   bytes.Buffer
}

// Record keeps about so many bytes of the next answer.
func (c *Conn) Record(limit int) *Tape {
	t := &Tape{conn: c, source: c.in.source, limit: limit}
	c.in.source = t
	return t
}

func (t *Tape) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	if t.Cut = t.kept.Len() >= t.limit; !t.Cut {
		t.kept.Write(p[:n])
	}
	return n, err
}

// Replay has the driver hear the tape, whatever it asks next. It never reaches the server again.
func (t *Tape) Replay() { *t.conn.driverTransport = player{&t.kept} }

type player struct{ io.Reader }

func (player) Write(p []byte) (int, error) { return len(p), nil }
func (player) Close() error                { return nil }
