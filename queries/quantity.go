package queries

import (
	"math"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"trimtab.dev/trimtab/queries/failure"
)

// exactMilli is the size below which a float64 times 1000 is still a whole
// number of milli-units that it can hold exactly: 2^53 / 1000.
const exactMilli = 9e12

// quantity rounds a value to the nearest milli-unit. Finer digits would do
// harm, as the HPA rounds them up: 2.0100000001 would count as 2011m. A value
// below one milli-unit keeps nano-units, so that it does not become zero.
func quantity(value float64) (resource.Quantity, *failure.Error) {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return resource.Quantity{}, failure.New(failure.NotANumber, "the value is NaN, as from 0/0 or a quantile of no observations")
	case size >= math.MaxInt64:
		return resource.Quantity{}, failure.New(failure.OutOfRange, "the value is %v, which no Kubernetes quantity can hold", value)
	case size >= exactMilli:
		return resource.MustParse(strconv.FormatFloat(value, 'f', -1, 64)), nil
	case size < 1e-3:
		nano := math.Round(value * 1e9)
		if nano == 0 && value != 0 {
			nano = math.Copysign(1, value)
		}
		return *resource.NewScaledQuantity(int64(nano), resource.Nano), nil
	default:
		return *resource.NewMilliQuantity(int64(math.Round(value*1e3)), resource.DecimalSI), nil
	}
}
