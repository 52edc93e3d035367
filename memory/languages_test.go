package memory_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/memory"
	"github.com/winnow/winnow/store"
)

func TestNamedLanguagesAreStemmed(t *testing.T) {
	for language, c := range map[string]struct{ fact, query string }{
		"de":    {"Hat zwei Bestellungen storniert.", "Bestellung"},
		"es-MX": {"Pidió información ayer.", "informar"},
		"fr":    {"Attend l'annulation.", "annulée"},
		"ru":    {"Купила новый дом.", "новая"},
		"pt_BR": {"Fez duas reclamações.", "reclamar"},
	} {
		m := newMemory()
		require.NoError(t, m.AddFact(t.Context(), memory.Fact{User: "bob", Text: c.fact}))
		require.Empty(t, search(t, m, "bob", c.query), "without %s", language)
		m.Languages = []string{"zh", language}
		require.NoError(t, m.AddFact(t.Context(), memory.Fact{User: "ann", Text: c.fact}))
		require.Equal(t, []string{c.fact}, texts(search(t, m, "ann", c.query)), language)
	}
	m := memory.Memory{Index: &store.InMemory{}, Languages: []string{"de", "German"}}
	require.ErrorContains(t, m.AddFact(t.Context(), memory.Fact{User: "ann", Text: "a"}), `language 2, "German", is not`)
}

func TestNothingIsAttachedForACommonWord(t *testing.T) {
	for _, c := range []struct{ fact, unrelated, related string }{
		{"It is the cat that she has.", "What is it?", "Is my cat well?"},
		{"Bought a red hat.", "Was hat er?", "Which hat?"},
		{"Her son plays chess.", "Quel est son numéro?", "How is my son?"},
		{"Die Kundin ist in der Stadt und hat eine Katze.", "Wo ist der Bahnhof, und hat die Bank offen?", "Wie geht es der Katze?"},
		{"Vive en la costa con los perros de su hermana.", "¿Cuál es el precio de los billetes con descuento?", "¿Y los perros?"},
		{"Elle est dans une chorale avec les voisins.", "Est-ce que les colis sont dans le camion?", "Et la chorale?"},
		{"Ha un gatto che non esce mai di casa.", "Non ho un codice di sconto, che faccio?", "Il gatto sta bene?"},
		{"Она не ест мясо и живёт в Москве.", "Я не вижу заказ в корзине и на сайте", "Где купить мясо?"},
		{"Mam psa i nie jem mięsa.", "Nie mam hasła i loginu", "Karma dla psa"},
		{"Ta on Tartus ja tal on koer.", "Kus on pood ja pank?", "Kus on koer?"},
		{"我的猫是黑色的，我每天跑步", "我的订单今天是什么状态", "我的猫叫什么"},
		{"私は猫を飼っています", "注文はどこにありますか", "猫は元気ですか"},
		{"저는 서울에서 살고 있습니다", "저는 주문을 찾고 있습니다", "서울 날씨"},
		{"ฉันชอบกินข้าวผัดที่บ้าน", "ฉันต้องการเปลี่ยนที่อยู่จัดส่งสินค้า", "ร้านข้าวผัด"},
		{"तुम्हारी बिल्ली घर में है", "मेरा ऑर्डर रास्ते में है", "बिल्ली कहाँ है"},
	} {
		m := newMemory()
		require.NoError(t, m.AddFact(t.Context(), memory.Fact{User: "ann", Text: c.fact}))
		for text, want := range map[string][]string{c.unrelated: nil, c.related: {c.fact}} {
			_, hits, err := memory.Attach(t.Context(), m.Search, winnow.User(text), memory.AttachOptions{User: "ann"})
			require.NoError(t, err)
			assert.Equal(t, want, texts(hits), text)
		}
	}
}

func TestCommonWordsOfAnUnlistedLanguage(t *testing.T) {
	m := newMemory()
	for _, fact := range []string{"Itim ang pusa", "Malaki ang bahay", "Guro ang asawa", "Mahilig sa kape"} {
		require.NoError(t, m.AddFact(t.Context(), memory.Fact{User: "ann", Text: fact}))
	}
	for text, want := range map[string][]string{"Nasaan ang order?": nil, "Nasaan ang pusa?": {"Itim ang pusa"}} {
		hits, err := m.Search(t.Context(), memory.Query{User: "ann", Text: text, Unasked: true})
		require.NoError(t, err)
		require.Equal(t, want, texts(hits), text)
	}
}

// testdata/version1.json holds the sources that the first release stored, and the
// hits that it gave for some queries.
func TestVersion1FindsWhatItFound(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.json")
	require.NoError(t, err)
	var released struct {
		Sources []store.Source
		Found   map[string][]string
	}
	require.NoError(t, json.Unmarshal(data, &released))
	m := newMemory()
	for _, s := range released.Sources {
		require.NoError(t, m.Index.Put(t.Context(), s))
	}
	require.NotEmpty(t, released.Found)
	for query, want := range released.Found {
		m.Languages = nil
		require.Equal(t, want, texts(search(t, m, "ann", query)), query)
		m.Languages = []string{"de", "es", "fr", "ru"}
		require.Subset(t, texts(search(t, m, "ann", query)), want, query)
	}
}
