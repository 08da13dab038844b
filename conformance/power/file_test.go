//go:build linux

package power

import (
	"math/rand/v2"
)

// sectorSize is how many bytes a disk writes whole or not at all.
const sectorSize = 512

// file is the model of one file's content.
type file struct {
	synced   []byte   // what is sure to outlast a cut
	unsynced []change // what was done since, in order
}

// change is a write of data at an offset. With no data, it truncates the file there.
type change struct {
	offset int
	data   []byte
}

func (c change) applyTo(content []byte) []byte {
	end := c.offset + len(c.data)
	if end > len(content) {
		content = append(content, make([]byte, end-len(content))...)
	}
	if c.data == nil {
		return content[:end]
	}
	copy(content[c.offset:], c.data)
	return content
}

// sectors splits a write where the sectors of the file meet.
func (c change) sectors() []change {
	var parts []change
	for done := 0; done < len(c.data); {
		offset := c.offset + done
		size := min(len(c.data)-done, sectorSize-offset%sectorSize)
		parts = append(parts, change{offset: offset, data: c.data[done : done+size]})
		done += size
	}
	return parts
}

func (f *file) sync() {
	for _, c := range f.unsynced {
		f.synced = c.applyTo(f.synced)
	}
	f.unsynced = nil
}

// crash returns what a cut leaves of the file, and counts what it did. Each unsynced
// change arrives whole with the given chance. Any other is either torn or dropped.
// The file must not be used afterwards.
func (f *file) crash(dice *rand.Rand, chance float64, counts tally) []byte {
	var arrived []change
	for _, c := range f.unsynced {
		sectors := c.sectors()
		switch {
		case dice.Float64() < chance:
			counts["unsynced changes kept"]++
			arrived = append(arrived, c)
		case len(sectors) > 1 && dice.IntN(2) == 0:
			counts["unsynced changes torn"]++
			shuffle(dice, sectors)
			some := 1 + dice.IntN(len(sectors)-1)
			arrived = append(arrived, sectors[:some]...)
		default:
			counts["unsynced changes dropped"]++
		}
	}
	shuffle(dice, arrived)
	content := f.synced
	for _, c := range arrived {
		content = c.applyTo(content)
	}
	return content
}

func shuffle(dice *rand.Rand, changes []change) {
	dice.Shuffle(len(changes), func(i, j int) {
		changes[i], changes[j] = changes[j], changes[i]
	})
}
