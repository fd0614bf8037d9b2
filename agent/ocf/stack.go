package ocf

// GrowStack grows a new goroutine's stack in one step, while there is nothing on it to copy.
// Doubling it call by call costs a monitor a twentieth of its time.
//
//go:noinline
func GrowStack() {
	var room [12 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}
