package hadoop

// javaStream reads as much of Java's serialization as a store of credentials uses: objects of strings and byte arrays.
// Once it has failed, it yields zeros.
type javaStream struct {
	rest   []byte
	failed bool
	// handles holds, for each thing that can be referred to, the number of fields if it is a class.
	handles []int
	arrays  [][]byte
}

func (s *javaStream) take(size int) (taken []byte) {
	if s.failed = s.failed || size > len(s.rest); s.failed {
		return nil
	}
	taken, s.rest = s.rest[:size], s.rest[size:]
	return taken
}

func (s *javaStream) number(size int) (value int) {
	for _, b := range s.take(size) {
		value = value<<8 | int(b)
	}
	return value
}

func (s *javaStream) text() string { return string(s.take(s.number(2))) }

// byteArrays reads a stream of one object, and returns the arrays in it.
func (s *javaStream) byteArrays() [][]byte {
	const header = 0xaced0005
	s.failed, s.handles, s.arrays = s.failed || s.number(4) != header, nil, nil
	s.read(0)
	return s.arrays
}

// read reads one thing, and returns how many fields it has if it is a class.
func (s *javaStream) read(depth int) (fields int) {
	const null, reference, class, object, text, array, firstHandle, deepest = 0x70, 0x71, 0x72, 0x73, 0x74, 0x75, 0x7e0000, 8
	s.failed = s.failed || depth > deepest
	switch s.number(1) {
	case null:
	case reference:
		if handle := s.number(4) - firstHandle; handle >= 0 && handle < len(s.handles) {
			return s.handles[handle]
		}
		s.failed = true
	case class:
		s.text()
		s.take(8 + 1) // its version and flags
		handle := len(s.handles)
		s.handles, fields = append(s.handles, 0), s.number(2)
		for i := 0; i < fields && !s.failed; i++ {
			s.take(1)
			s.text()
			s.read(depth + 1) // the field's class
		}
		s.take(1) // the end of its annotations
		fields += s.read(depth + 1)
		s.handles[handle] = fields
	case object:
		values := s.read(depth + 1)
		for s.handles = append(s.handles, 0); values > 0 && !s.failed; values-- {
			s.read(depth + 1)
		}
	case text:
		s.handles = append(s.handles, 0)
		s.text()
	case array:
		s.read(depth + 1)
		s.handles, s.arrays = append(s.handles, 0), append(s.arrays, s.take(s.number(4)))
	default:
		s.failed = true
	}
	return fields
}
