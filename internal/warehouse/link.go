package warehouse

import (
	"bufio"
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// socketBuffer spares system calls. Packets are 4 KB, and TLS would make a call for each.
const socketBuffer = 64 << 10

// link is the sockets under one session. It can cut them, and it notices when they go silent or break.
// There may be several, as the driver tries each address of a host and follows Azure's redirection.
type link struct {
	dialer  net.Dialer
	stall   atomic.Int64 // the longest that a read may wait, in nanoseconds; zero is for ever
	reading atomic.Int64 // when the read under way began, in Unix nanoseconds; zero between reads
	gather  atomic.Bool

	mu      sync.Mutex
	sockets []*socket
	broken  error
}

// DialContext implements the driver's Dialer.
func (l *link) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := l.dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &socket{Conn: conn, link: l}
	s.in = bufio.NewReaderSize(readerFunc(s.receive), socketBuffer)
	l.sockets = append(l.sockets, s)
	return s, nil
}

// expectData makes every read fail after waiting this long, the one under way included. Zero lifts the limit.
func (l *link) expectData(within time.Duration) {
	l.stall.Store(int64(within))
	var deadline time.Time
	if within > 0 {
		deadline = time.Now().Add(within)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.sockets {
		_ = conn.SetReadDeadline(deadline) // fails only on a closed socket
	}
}

func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.sockets {
		_ = conn.Close()
	}
}

// silentSince returns when the read under way began, or zero if there is none.
func (l *link) silentSince() time.Time {
	if at := l.reading.Load(); at != 0 {
		return time.Unix(0, at)
	}
	return time.Time{}
}

func (l *link) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		l.broken = err
	}
}

// takeError returns the first read error since the last call.
func (l *link) takeError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.broken
	l.broken = nil
	return err
}

// gathering runs a function that only writes, and sends what it writes in few system calls.
func (l *link) gathering(write func() error) error {
	l.gather.Store(true)
	err := write()
	l.gather.Store(false)
	l.mu.Lock()
	sockets := l.sockets
	l.mu.Unlock()
	for _, s := range sockets {
		if s.out != nil {
			err = cmp.Or(err, s.out.Flush())
		}
	}
	return err
}

type socket struct {
	net.Conn
	link *link
	in   *bufio.Reader
	out  *bufio.Writer // empty unless the link is gathering
}

func (s *socket) Read(p []byte) (int, error) { return s.in.Read(p) }

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (s *socket) receive(p []byte) (int, error) {
	if within := s.link.stall.Load(); within > 0 {
		_ = s.SetReadDeadline(time.Now().Add(time.Duration(within))) // the Read below reports a closed socket
	}
	s.link.reading.Store(time.Now().UnixNano())
	n, err := s.Conn.Read(p)
	s.link.reading.Store(0)
	if err != nil {
		s.link.fail(err)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	if !s.link.gather.Load() {
		return s.Conn.Write(p)
	}
	if s.out == nil {
		s.out = bufio.NewWriterSize(s.Conn, 2*socketBuffer)
	}
	return s.out.Write(p)
}
