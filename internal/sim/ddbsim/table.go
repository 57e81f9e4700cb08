package ddbsim

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

type key struct{ pk, sk string }

func (k key) compare(other key) int {
	return cmp.Or(strings.Compare(k.pk, other.pk), strings.Compare(k.sk, other.sk))
}

func (k key) item() item { return item{"pk": {S: &k.pk}, "sk": {S: &k.sk}} }

// keyIn returns the key of a whole item.
func keyIn(it item) key {
	pk, sk := it["pk"].S, it["sk"].S
	switch {
	case pk == nil || sk == nil:
		panic(invalid("The provided key element does not match the schema"))
	case *pk == "" || *sk == "":
		panic(invalid("The AttributeValue for a key attribute cannot contain an empty string value"))
	case len(*pk) > 2048 || len(*sk) > 1024:
		panic(invalid("Size of a key has exceeded the maximum size limit (2048 bytes for pk, 1024 for sk)"))
	}
	return key{*pk, *sk}
}

// exactKey reads a parameter that may hold nothing but a key.
func exactKey(it item) key {
	if len(it) != 2 {
		panic(invalid("The provided key element does not match the schema"))
	}
	return keyIn(it)
}

// version is one state of an item, nil if deleted. Stored items are never modified.
type version struct {
	item    item
	visible time.Time // to reads that are not consistent
}

type table struct {
	name     string
	versions map[key][]version // oldest first
	// partitions holds the same keys by pk, so that a query costs its partition and not the table.
	partitions map[string]map[key]bool
}

func newTable(name string) *table {
	return &table{name, map[key][]version{}, map[string]map[key]bool{}}
}

func (t *table) get(k key, consistent bool) item {
	for _, v := range slices.Backward(t.versions[k]) {
		if consistent || !v.visible.After(time.Now()) {
			return v.item
		}
	}
	return nil
}

func (t *table) put(k key, it item, lag time.Duration) {
	now := time.Now()
	versions := append(t.versions[k], version{it, now.Add(lag)})
	for len(versions) > 1 && !versions[1].visible.After(now) {
		versions = versions[1:]
	}
	if len(versions) == 1 && it == nil {
		delete(t.versions, k)
		delete(t.partitions[k.pk], k)
		return
	}
	if t.partitions[k.pk] == nil {
		t.partitions[k.pk] = map[key]bool{}
	}
	t.versions[k], t.partitions[k.pk][k] = versions, true
}

func tableName(nameOrARN string) string {
	if _, name, ok := strings.Cut(nameOrARN, ":table/"); ok {
		return name
	}
	return nameOrARN
}

func (s *Service) table(nameOrARN string) *table {
	t := s.tables[tableName(nameOrARN)]
	if t == nil {
		panic(failure("ResourceNotFoundException", "Requested resource not found"))
	}
	return t
}

// CreateTable makes an empty table, unless it exists.
func (s *Service) CreateTable(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name = tableName(name); s.tables[name] == nil {
		s.tables[name] = newTable(name)
	}
}

// HasTable reports whether a table, given by name or ARN, exists.
func (s *Service) HasTable(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[tableName(name)] != nil
}

// DeleteTable removes a table with its items.
func (s *Service) DeleteTable(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tables, tableName(name))
}

// Items returns a copy of a table's items, ordered by pk and sk.
func (s *Service) Items(name string) []map[string]types.AttributeValue {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[tableName(name)]
	if t == nil {
		return nil
	}
	var items []map[string]types.AttributeValue
	for _, k := range slices.SortedFunc(maps.Keys(t.versions), key.compare) {
		if it := t.get(k, true); it != nil {
			items = append(items, it.sdk())
		}
	}
	return items
}

// ApplyTTL deletes the items whose ttl has passed, and counts them. Until it is
// called they stay readable. Like DynamoDB, it ignores a ttl over five years old.
func (s *Service) ApplyTTL() (deleted int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, oldest := big.NewRat(time.Now().Unix(), 1), big.NewRat(time.Now().AddDate(-5, 0, 0).Unix(), 1)
	for _, t := range s.tables {
		for k := range t.versions {
			ttl := t.get(k, true)["ttl"].N
			if ttl != nil && parseNumber(*ttl).Cmp(now) < 0 && parseNumber(*ttl).Cmp(oldest) >= 0 {
				t.put(k, nil, s.staleFor)
				deleted++
			}
		}
	}
	return deleted
}

type (
	keyElement   struct{ AttributeName, KeyType string }
	keyType      struct{ AttributeName, AttributeType string }
	tableRequest struct {
		TableName            string
		KeySchema            []keyElement
		AttributeDefinitions []keyType
		// These change nothing that a client of the simulator can see.
		BillingMode, ProvisionedThroughput, SSESpecification, Tags any
	}
)

var (
	keySchema = []keyElement{{"pk", "HASH"}, {"sk", "RANGE"}}
	keyTypes  = []keyType{{"pk", "S"}, {"sk", "S"}}
)

func (s *Service) createTable(in *tableRequest) object {
	slices.SortFunc(in.AttributeDefinitions, func(a, b keyType) int { return strings.Compare(a.AttributeName, b.AttributeName) })
	if !slices.Equal(in.KeySchema, keySchema) || !slices.Equal(in.AttributeDefinitions, keyTypes) {
		panic(invalid("Only tables with the string keys pk and sk are simulated"))
	}
	name := tableName(in.TableName)
	if s.tables[name] != nil {
		panic(failure("ResourceInUseException", "Table already exists: %s", name))
	}
	s.tables[name] = newTable(name)
	return object{"TableDescription": s.tables[name].describe()}
}

func (t *table) describe() object {
	return object{"TableName": t.name, "TableStatus": "ACTIVE", "KeySchema": keySchema, "AttributeDefinitions": keyTypes}
}
