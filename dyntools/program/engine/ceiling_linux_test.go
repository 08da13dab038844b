package engine

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestKernelRefusesMemoryPastTheCeiling(t *testing.T) {
	if os.Getenv("CONFINED") == "" { // the limit cannot be lifted, so it needs a process of its own
		cmd := exec.Command(os.Args[0], "-test.run", t.Name())
		cmd.Env = []string{"CONFINED=1", "GORACE=atexit_sleep_ms=0"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if err := limitMemory(ceiling(1 << 20)); err != nil {
		t.Fatal(err)
	}
	for size, want := range map[int]error{64 << 20: nil, 512 << 20: syscall.ENOMEM} {
		if _, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}
