package rig

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// given holds the addresses that were handed out, on which nobody may be listening yet.
var given sync.Map

// FreeAddress returns a loopback address that nobody listens on. It lies below
// the ports that the system hands out, so that it stays free across a restart.
func FreeAddress() (string, error) {
	for range 100 {
		address := "127.0.0.1:" + strconv.Itoa(10000+rand.IntN(22000))
		if _, taken := given.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("no loopback port is free")
}
