package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"time"
)

// relay forwards connections to a loopback port, each way half a round trip late, with no limit on what is under way.
func relay(port int, wait time.Duration) (listener net.Listener, err error) {
	if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				near.Close()
				continue
			}
			go passLate(near, far, wait/2)
			go passLate(far, near, wait/2)
		}
	}()
	return listener, nil
}

func passLate(from io.Reader, to io.WriteCloser, wait time.Duration) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	parcels := make(chan parcel, 1024)
	go func() {
		defer close(parcels)
		buffer := make([]byte, 256<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			parcels <- parcel{bytes.Clone(buffer[:n]), time.Now().Add(wait)}
		}
	}()
	defer to.Close()
	for p := range parcels {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction then ends both
	}
}
