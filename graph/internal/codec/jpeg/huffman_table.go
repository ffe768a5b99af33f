package jpeg

import "github.com/tensortroupe/troupe/messages/errs"

// huffmanSpec is a table as a file gives it.
type huffmanSpec struct {
	counts  [16]uint8 // of the codes of each length, from 1
	symbols string    // in the order of their codes
}

const lookupBits = 9

type shortCode struct{ symbol, length uint8 }

// huffmanTable is a table arranged for decoding.
type huffmanTable struct {
	// lookup has the code that begins each string of bits, or a length of 0 if the code is longer.
	lookup [1 << lookupBits]shortCode
	// By length: the code after the last, and what to add to a code to index symbols.
	ends, offsets [17]int
	symbols       string
	pairs         *pairTable // if there are enough coefficients to repay it
}

// huffmanTable builds one of the file's tables, or the typical one in its place.
func (d *decoder) huffmanTable(class int, id byte) (*huffmanTable, error) {
	var spec *huffmanSpec
	switch {
	case id < 4 && d.huffman[class][id] != nil:
		spec = d.huffman[class][id]
	case id < 2 && !d.progressive:
		spec = &typicalSpecs[class][id]
	default:
		return nil, errs.Invalid("the JPEG lacks Huffman table 0x%d%x", class, id)
	}
	table := &huffmanTable{symbols: spec.symbols}
	code, index := 0, 0
	for i, count := range spec.counts {
		length := i + 1
		table.ends[length], table.offsets[length] = code+int(count), index-code
		if table.ends[length] >= 1<<length { // No code may be all ones.
			return nil, errs.Invalid("the JPEG's Huffman table 0x%d%x has too many codes of %d bits", class, id, length)
		}
		for range count {
			symbol := spec.symbols[index]
			if class == classDC && symbol > 15 {
				return nil, errs.Invalid("the JPEG's Huffman table 0x%d%x has a DC difference of %d bits", class, id, symbol)
			}
			if spare := lookupBits - length; spare >= 0 {
				entries := table.lookup[code<<spare : (code+1)<<spare]
				for k := range entries {
					entries[k] = shortCode{symbol, uint8(length)}
				}
			}
			code, index = code+1, index+1
		}
		code <<= 1
	}
	return table, nil
}

// typicalSpecs are those of T.81's annex K, by class, for luminance and chrominance. Frames of Motion JPEG leave them out.
var typicalSpecs = [2][2]huffmanSpec{classDC: {
	{[16]uint8{0, 1, 5, 1, 1, 1, 1, 1, 1}, "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b"},
	{[16]uint8{0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1}, "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b"},
}, classAC: {
	{[16]uint8{0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125}, "" +
		"\x01\x02\x03\x00\x04\x11\x05\x12\x21\x31\x41\x06\x13\x51\x61\x07\x22\x71\x14\x32\x81\x91\xa1\x08\x23\x42\xb1" +
		"\xc1\x15\x52\xd1\xf0\x24\x33\x62\x72\x82\x09\x0a\x16\x17\x18\x19\x1a\x25\x26\x27\x28\x29\x2a\x34\x35\x36\x37" +
		"\x38\x39\x3a\x43\x44\x45\x46\x47\x48\x49\x4a\x53\x54\x55\x56\x57\x58\x59\x5a\x63\x64\x65\x66\x67\x68\x69\x6a" +
		"\x73\x74\x75\x76\x77\x78\x79\x7a\x83\x84\x85\x86\x87\x88\x89\x8a\x92\x93\x94\x95\x96\x97\x98\x99\x9a\xa2\xa3" +
		"\xa4\xa5\xa6\xa7\xa8\xa9\xaa\xb2\xb3\xb4\xb5\xb6\xb7\xb8\xb9\xba\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xca\xd2\xd3" +
		"\xd4\xd5\xd6\xd7\xd8\xd9\xda\xe1\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xea\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa"},
	{[16]uint8{0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119}, "" +
		"\x00\x01\x02\x03\x11\x04\x05\x21\x31\x06\x12\x41\x51\x07\x61\x71\x13\x22\x32\x81\x08\x14\x42\x91\xa1\xb1\xc1" +
		"\x09\x23\x33\x52\xf0\x15\x62\x72\xd1\x0a\x16\x24\x34\xe1\x25\xf1\x17\x18\x19\x1a\x26\x27\x28\x29\x2a\x35\x36" +
		"\x37\x38\x39\x3a\x43\x44\x45\x46\x47\x48\x49\x4a\x53\x54\x55\x56\x57\x58\x59\x5a\x63\x64\x65\x66\x67\x68\x69" +
		"\x6a\x73\x74\x75\x76\x77\x78\x79\x7a\x82\x83\x84\x85\x86\x87\x88\x89\x8a\x92\x93\x94\x95\x96\x97\x98\x99\x9a" +
		"\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xaa\xb2\xb3\xb4\xb5\xb6\xb7\xb8\xb9\xba\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xca" +
		"\xd2\xd3\xd4\xd5\xd6\xd7\xd8\xd9\xda\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xea\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa"},
}}
