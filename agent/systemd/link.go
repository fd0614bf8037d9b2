package systemd

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

// link is one D-Bus connection, driven through godbus's codec. A dbus.Conn would cost each monitor
// four round trips to authenticate, and can hang on its first message to systemd's own socket.
type link struct {
	conn   net.Conn
	reader *bufio.Reader
	serial uint32
	// onSignal sees each signal undecoded: systemd's socket sends those of every unit.
	onSignal func(frame []byte)
}

// call is a method call and, after an exchange, its outcome.
type call struct {
	destination string
	path        dbus.ObjectPath
	iface       string
	member      string
	arguments   []any
	store       func(reply []any) error
	// optional calls may be refused without failing their batch.
	optional bool
	err      error
}

// The fixed part of a message's header, from the D-Bus specification.
const (
	fixedHeaderSize = 16
	typeOffset      = 1
	bodySizeOffset  = 4
	serialOffset    = 8
	fieldSizeOffset = 12
	maxMessageSize  = 1 << 27
)

func dial(ctx context.Context, socket string, onSignal func([]byte)) (*link, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn, reader: bufio.NewReader(conn), onSignal: onSignal}
	if err := l.authenticate(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

// authenticate waits for the answer, because systemd sleeps on a message read together with BEGIN.
func (l *link) authenticate(ctx context.Context) error {
	defer l.bound(ctx)()
	user := hex.EncodeToString([]byte(strconv.Itoa(os.Geteuid())))
	if _, err := io.WriteString(l.conn, "\x00AUTH EXTERNAL "+user+"\r\nBEGIN\r\n"); err != nil {
		return err
	}
	line, err := l.reader.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("OK ")) {
		return fmt.Errorf("authentication was answered with %.20q", strings.TrimSpace(string(line)))
	}
	return err
}

// bound makes reads and writes end with ctx, until the returned function is called.
func (l *link) bound(ctx context.Context) func() bool {
	_ = l.conn.SetDeadline(time.Time{}) // on a closed socket the next read fails too
	return context.AfterFunc(ctx, func() { _ = l.conn.SetDeadline(time.Now()) })
}

// exchange sends the calls in one write and waits for every reply.
func (l *link) exchange(ctx context.Context, calls []*call) error {
	defer l.bound(ctx)()
	var out bytes.Buffer
	waiting := make(map[uint32]*call, len(calls))
	for _, c := range calls {
		l.serial++
		waiting[l.serial] = c
		if err := c.encode(&out, l.serial); err != nil {
			return err
		}
	}
	if _, err := out.WriteTo(l.conn); err != nil {
		return err
	}
	for len(waiting) > 0 {
		reply, err := l.read()
		if err != nil {
			return err
		}
		if reply == nil {
			continue
		}
		serial, _ := reply.Headers[dbus.FieldReplySerial].Value().(uint32)
		if c := waiting[serial]; c != nil {
			c.accept(reply)
			delete(waiting, serial)
		}
	}
	return nil
}

// readSignals reads until enough is true or the time comes.
func (l *link) readSignals(ctx context.Context, until time.Time, enough func() bool) error {
	defer l.bound(ctx)()
	for !enough() && ctx.Err() == nil {
		_ = l.conn.SetReadDeadline(until)
		// Only the wait between messages may time out quietly; half a message spoils the link.
		if _, err := l.reader.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if _, err := l.read(); err != nil {
			return err
		}
	}
	return nil
}

// read returns the next message, or nil if it was a signal.
func (l *link) read() (*dbus.Message, error) {
	header, err := l.reader.Peek(fixedHeaderSize)
	if err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if header[0] == 'B' {
		order = binary.BigEndian
	}
	paddedFields := (int(order.Uint32(header[fieldSizeOffset:])) + 7) &^ 7
	size := fixedHeaderSize + paddedFields + int(order.Uint32(header[bodySizeOffset:]))
	if size > maxMessageSize {
		return nil, fmt.Errorf("a message of %d bytes is too long", size)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(l.reader, frame); err != nil {
		return nil, err
	}
	if dbus.Type(frame[typeOffset]) == dbus.TypeSignal {
		l.onSignal(frame)
		return nil, nil
	}
	return dbus.DecodeMessage(bytes.NewReader(frame))
}

func (c *call) encode(out *bytes.Buffer, serial uint32) error {
	message := dbus.Message{
		Type: dbus.TypeMethodCall, Flags: dbus.FlagNoAutoStart, Body: c.arguments,
		Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldDestination: dbus.MakeVariant(c.destination),
			dbus.FieldPath:        dbus.MakeVariant(c.path),
			dbus.FieldInterface:   dbus.MakeVariant(c.iface),
			dbus.FieldMember:      dbus.MakeVariant(c.member),
		},
	}
	if len(c.arguments) > 0 {
		message.Headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(c.arguments...))
	}
	start := out.Len()
	if err := message.EncodeTo(out, binary.LittleEndian); err != nil {
		return err
	}
	// godbus lets only its own Conn number a message.
	binary.LittleEndian.PutUint32(out.Bytes()[start+serialOffset:], serial)
	return nil
}

func (c *call) accept(reply *dbus.Message) {
	c.err = nil
	switch {
	case reply.Type == dbus.TypeError:
		name, _ := reply.Headers[dbus.FieldErrorName].Value().(string)
		c.err = RefusalError{Name: Refusal(name), Message: dbus.Error{Name: name, Body: reply.Body}.Error()}
	case c.store != nil:
		c.err = c.store(reply.Body)
	}
}
