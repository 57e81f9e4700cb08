package cost

import (
	"fmt"
	"math"
)

// AWS's list prices in us-east-1, in dollars, with no free tier.
const (
	perInvocation     = 0.20 / 1e6
	perGigabyteSecond = 0.0000133334   // arm64
	perWriteUnit      = 0.625 / 1e6    // on demand, for each 1 KB
	perReadUnit       = 0.125 / 1e6    // on demand and consistent, for each 4 KB
	perMessage        = 3 * 0.40 / 1e6 // a send, a receive and a delete
	perLogByte        = 0.50 / (1 << 30)

	// functionGigabytes is MemorySize in template.yaml.
	functionGigabytes = 256.0 / 1024
)

// Bill is in dollars.
type Bill struct{ Lambda, Table, Queue, Logs float64 }

// Total is the sum of its parts.
func (b Bill) Total() float64 { return b.Lambda + b.Table + b.Queue + b.Logs }

// monthly is what a scheduled pass costs if it is made every five minutes for 30 days.
func monthly(pass Run) string { return fmt.Sprintf("$%.2f a month", Price(pass, 30*24*12).Total()) }

// Price is what so many of the run cost.
func Price(run Run, scale float64) Bill {
	var lambda float64
	for _, invocation := range run.Invocations {
		lambda += perInvocation + invocation.End.Sub(invocation.Start).Seconds()*functionGigabytes*perGigabyteSecond
	}
	writes := units(run.Count("dynamodb", "PutItem", "UpdateItem"), run.Count("dynamodb", "TransactWriteItems"), run.BytesWritten, 1<<10)
	reads := units(run.Count("dynamodb", "GetItem", "Query"), run.Count("dynamodb", "TransactGetItems"), run.BytesRead, 4<<10)
	queue := float64(run.Count("sqs", "SendMessage")) * perMessage
	return Bill{lambda * scale, (writes*perWriteUnit + reads*perReadUnit) * scale, queue * scale, float64(run.LogBytes) * perLogByte * scale}
}

// units takes every item to be of the mean size, rounded up to whole units. Each
// of the function's transactions has two items, and those are billed double.
func units(plain, transactions, bytes, unit int) float64 {
	items := plain + 2*transactions
	if items == 0 {
		return 0
	}
	each := max(1, math.Ceil(float64(bytes)/float64(items*unit)))
	return each * float64(plain+4*transactions)
}
