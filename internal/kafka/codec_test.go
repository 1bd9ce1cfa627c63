package kafka

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

func TestRandomRowsAreJSONAndComeBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `\`, "\x00", "\n", "é", "😀", "}", "]", ",", "null", `\u0041`, AfterPart, "}" + AfterPart, OpPart}
	text := func(dst []byte) []byte {
		dst, start := table.BeginBytes(dst)
		for range random.IntN(6) {
			dst = append(dst, pieces[random.IntN(len(pieces))]...)
		}
		return table.EndBytes(dst, start)
	}
	long := func(dst []byte) []byte { return table.AppendInt64(dst, int64(random.Uint64())>>random.IntN(64)) }
	double := func(dst []byte) []byte {
		return table.AppendDouble(dst, math.Float64frombits(random.Uint64()&^(1<<52)))
	} // never NaN
	schema := &table.Schema{Columns: []table.Column{
		{Name: "op", Type: table.Type{Kind: table.String}}, {Name: "after", Type: table.Type{Kind: table.Binary}}, {Name: `"`, Type: table.Type{Kind: table.Long}},
		{Name: "at", Type: table.Type{Kind: table.TimestampTZ}}, {Name: "x", Type: table.Type{Kind: table.Double}},
	}}
	codec, columns := NewCodec(schema), table.Indexes(len(schema.Columns))
	for range 5000 {
		rows, back := table.NewBatch(len(columns)), table.NewBatch(len(columns))
		for i, value := range []func([]byte) []byte{text, text, long, long, double} {
			if vector := &rows.Columns[i]; random.IntN(9) > 0 {
				vector.Data = value(vector.Data)
			}
			rows.Columns[i].EndCell()
		}
		object := string(codec.AppendObject(nil, rows, 0, columns, nil))
		value := []byte(BeforePart + object + AfterPart + object + SourcePart + OpPart + `u"}`)
		require.True(t, json.Valid(value), "%s", value)
		envelope, ok := SplitEnvelope(value)
		require.True(t, ok)
		require.EqualValues(t, 'u', envelope.Op)
		require.NoError(t, codec.AppendRow(back, envelope.Before, nil), "%s", value)
		require.NoError(t, codec.AppendRow(back, envelope.After, nil), "%s", value)
		for i := range columns {
			want := string(rows.Columns[i].Cell(0))
			require.Equal(t, []string{want, want}, []string{string(back.Columns[i].Cell(0)), string(back.Columns[i].Cell(1))}, "%s", value)
		}
	}
}
