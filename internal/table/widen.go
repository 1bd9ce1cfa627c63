package table

import "math/big"

// Promotes reports whether an Iceberg field of this type may become one of the other, and keep its id.
func (t Type) Promotes(to Type) bool {
	return t == to || !t.List && !to.List && (t.Kind == Int && to.Kind == Long || t.Kind == Float && to.Kind == Double ||
		t.Kind == Decimal && to.Kind == Decimal && t.Scale == to.Scale && t.Precision < to.Precision)
}

// Widen appends a cell that is not NULL as the same value of another type.
type Widen func(dst, cell []byte) []byte

// WidenTo returns nil unless the other type holds every value of this one.
func (t Type) WidenTo(to Type) Widen {
	wholeDigits, exact := map[Kind]int{Int: 10, Long: 19, Decimal: t.Precision - t.Scale}[t.Kind]
	switch {
	case t == to:
		return func(dst, cell []byte) []byte { return append(dst, cell...) }
	case t.List || to.List:
	case t.Kind == Int && to.Kind == Long:
		return func(dst, cell []byte) []byte { return AppendInt64(dst, int64(Int32(cell))) }
	case t.Kind == Float && to.Kind == Double:
		return func(dst, cell []byte) []byte { return AppendDouble(dst, float64(Float32(cell))) }
	case t.Kind == Decimal && to.Kind == String:
		return func(dst, cell []byte) []byte { return AppendBytes(dst, []byte(t.Format(cell))) }
	case exact && to.Kind == Decimal && to.Scale >= t.Scale && to.Precision-to.Scale >= wholeDigits:
		shift := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(to.Scale-t.Scale)), nil)
		return func(dst, cell []byte) []byte {
			unscaled := BigUnscaled(cell)
			return to.AppendBigUnscaled(dst, unscaled.Mul(unscaled, shift))
		}
	}
	return nil
}
