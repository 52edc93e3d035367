package search

// This file holds what is known of languages other than English: their stemmers,
// and the words that are too common to search by.

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/irish"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"
	"golang.org/x/text/unicode/norm"
)

type stemmer func(*snowballstem.Env) bool

func stem(s stemmer, word string) string {
	env := snowballstem.NewEnv(word)
	s(env)
	return env.Current()
}

type language struct {
	stem stemmer // nil if there is none

	// common lists the words that only hold a sentence together. Those after the
	// bar are names or real words elsewhere, as "die" and "son" are in English.
	common string
}

// languages are keyed by their primary tag.
var languages = map[string]language{
	"ar": {arabic.Stem, `في من على إلى عن مع هذا هذه ذلك تلك التي الذي هو هي هم أنا أنت نحن ما ماذا متى أين كيف لماذا هل لا لم لن نعم أن إن كان كانت قد كل أو ثم لكن عند لي له لها`},
	"cs": {nil, `jsem jsi jsme jste jsou byl byla bylo není jak kde kdy proč kdo který která které nebo také jako při můj moje mám tento když aby | ten pro ale pod ano je se na co`},
	"da": {danish.Stem, `og jeg det ikke der som på af hun har havde hvad hvor hvornår hvordan hvorfor hvem til fra mig eller være blev kan skal vil også | den han med min mit din var men om er en et du vi`},
	"de": {german.Stem, `der das dem ein eine einen einem einer eines und oder aber ich sie wir ihr mich dich sich uns euch ihm ihn ihnen mein meine meinen meinem meiner
		dein deine sein seine seinen seiner ihre ihren ihrer unser unsere ist sind bist waren habe haben hatte wird werden wurde kann können muss soll möchte
		nicht kein keine auf aus bei nach von vom zu zum zur für über unter durch ohne wie wo wann warum wer welche welcher welches dass wenn weil als auch
		noch nur schon sehr hier diese dieser dieses gibt bitte danke nein | was in an am so also die den des hat war bin man mit mir dir im um es er du ja`},
	"el": {nil, `και το τα της του των την τον οι ένα μια είναι ήταν έχω έχει δεν θα να με σε για από στο στη στην στον που πώς πότε τι ποιος μου σου αυτό αλλά ναι όχι`},
	"es": {spanish.Stem, `el los las una unos unas que qué cuál cuándo dónde cómo quién cuánto por para pero porque está están estoy estaba fue tiene tengo tienen
		puedo puede quiero esta este esto estos estas ese esa eso ella ellos nosotros usted sus tus nos muy más también sobre entre desde hasta gracias
		| no me he has la lo le de del al en un es se su mi mis tu yo ya si con sin son soy era hay ser han uno todo favor`},
	"fa": {nil, `از به در که را با این آن است هست بود برای من تو او ما شما چه کجا چرا یک هم تا یا اما می`},
	"fi": {finnish.Stem, `että mutta ovat olen olet minä sinä hän minun sinun hänen minulla mikä mitä missä milloin miten miksi kuka tämä tuo kun myös kanssa kyllä kiitos | ja ei se oli tai jos`},
	"fr": {french.Stem, `les une est sont suis êtes était été avez avons ont je il elle nous vous ils elles moi toi lui mes votre vos notre leur cette ces cet
		qui quoi quel quelle quels quelles où quand pourquoi dans avec chez mais donc pas très aussi peux peut veux fait oui merci
		| on me as aux le la de des du un et en au ce se sa ses son ton mon ma ne ai ou non pour par sur sous sans plus car comment tout`},
	"ga": {irish.Stem, `agus bhí níl atá bhfuil conas cathain | ar ag le sé sí mé tá na go sin seo mo`},
	"he": {nil, `של את על עם אני אתה הוא היא אנחנו הם זה זאת מה מי איפה מתי איך למה לא כן יש אין גם או אבל כי אם כל היה שלי לי`},
	"hi": {nil, `का की के को में से पर है हैं था थी थे हूँ हूं हो और या यह वह मैं हम आप मेरा मेरी मेरे मुझे क्या कहाँ कब कैसे क्यों कौन नहीं हाँ एक भी तो ने लिए`},
	"hu": {hungarian.Stem, `egy és hogy nem vagy csak már még ez azt ezt mikor hogyan miért milyen nekem igen köszönöm | az van volt meg hol mit ami de én te mi`},
	"id": {nil, `yang dari untuk dengan pada itu saya aku kamu anda kami kita mereka adalah tidak bukan akan sudah bisa apa siapa kapan bagaimana atau juga | ini dan di ke ada dia mana`},
	"it": {italian.Stem, `il gli della delle dello degli dei nel nella alla sul sulla che sono siamo hanno abbiamo questo questa quello quella miei tuo tua suo sua
		quando perché quale cosa anche più molto posso vorrei grazie | in no me la le lo un di da del al con per tra fra non mio mia ho ha hai sei io lei chi come dove era ma se si mi`},
	"nl": {dutch.Stem, `het een ik jij hij zij wij jullie mijn jouw zijn haar onze heb heeft hebben wordt niet geen voor naar bij uit aan dit deze maar ook nog
		waar wanneer waarom welke kunt graag bedankt | is in was of we de en van met op te om je ze er die dat dan ben wat hoe wie wil als`},
	"no": {norwegian.Stem, `og jeg det ikke som på av hun har hadde hva hvor når hvordan hvorfor hvem til fra eller være ble kan skal vil også takk | den han med meg min mitt din var men om er en et du vi`},
	"pl": {nil, `nie się jest są był była było jestem czy jak gdzie kiedy dlaczego kto który która które oraz lub dla przez mój moja moje jego jej tego tak proszę | ale ten mam na co że od po za`},
	"pt": {portuguese.Stem, `uma umas não você vocês ele ela eles meu minha meus minhas seu sua são estou foi tem tenho qual quais onde quem isso isto esse essa
		pelo pela muito também mas ao obrigado obrigada | do as no me sim os um de da dos das em na nas com sem eu se ou era ser mais`},
	"ro": {romanian.Stem, `și sunt pentru când unde acest această acesta mea sau foarte mulțumesc | care este din cum dar cu pe la de un nu eu ce mai`},
	"ru": {russian.Stem, `не на что как это этот эта эти то он она оно они мы вы ты мне меня мой моя моё мои мою его её их ваш наш у по за из от до для при про без об
		но или если же бы ли да нет был была было были быть есть где когда почему кто какой какая какие так там тут уже ещё очень все можно пожалуйста спасибо`},
	"sv": {swedish.Stem, `och att det som på är av för inte hon har hade vad när hur varför vem vilken från mig eller kan ska vill också | jag den han med min mitt din var men till om en ett du vi`},
	"sw": {nil, `kwa katika ni cha vya yangu wangu langu hii huu mimi wewe yeye sisi nini wapi lini gani lakini sana | na ya wa za la`},
	"ta": {tamil.Stem, `ஒரு மற்றும் இந்த அந்த இது அது நான் என் நீங்கள் அவர் என்ன எங்கே எப்படி இல்லை உள்ளது`},
	"tr": {turkish.Stem, `bir için ile değil çok daha benim senin onun nasıl nerede neden hangi gibi veya evet hayır lütfen | ve bu şu ben sen biz siz var yok ama ne mi mı mu de da`},
	"uk": {nil, `що як це цей ця він вона вони ми ви ти мені мене мій моя моє мої його її від для але або якщо чи ні був була було де коли чому хто який яка та дуже`},
	"vi": {nil, `của không được những các một tôi này đâu nào với trong | là và có cho bạn gì đã sẽ thì khi`},
}

// grammarLetters are the letters of Chinese and Korean that mostly serve as
// pronouns, particles and endings.
const grammarLetters = `的了着过過是在有和与與或也都就还還很太不没沒吗嗎呢吧啊我你您他她它们們这這那哪什么麼怎谁誰个個一些把被给給对對从從为為要会會能可以请請想叫好谢謝私何` +
	`은는이가을를에의도로와과다요니까습합입하해했있없었어저나내제그것뭐무엇디네예세서`

// isGrammar reports whether a letter of a script without spaces mostly serves
// the grammar. In Japanese, that is what hiragana do.
func isGrammar(r rune) bool {
	return unicode.Is(unicode.Hiragana, r) || strings.ContainsRune(grammarLetters, r)
}

// spellsSounds reports whether r is of an alphabet that is written without
// spaces, in which two letters are too few to make a word.
func spellsSounds(r rune) bool {
	return r >= 0xe00 && unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// thaiGrammar blanks the commonest words of Thai.
var thaiGrammar = func() *strings.Replacer {
	var pairs []string
	for word := range strings.FieldsSeq(`ฉัน ผม คุณ เขา ของ ที่ไหน ที่ และ หรือ เป็น อยู่ ไม่ ได้ ให้ อะไร อย่างไร เมื่อไร ไหม ครับ ค่ะ นี้ นั้น แล้ว กับ การ ความ`) {
		pairs = append(pairs, word, " ")
	}
	return strings.NewReplacer(pairs...)
}()

// A sign is a common word's evidence that a text is in some language.
type sign struct {
	language string
	sure     bool // the word is hardly anything else
}

// commonWords are keyed by their spelling in lower case. Without its accents, a
// word is no sure sign: "für" is German, and "fur" need not be.
var commonWords = sync.OnceValue(func() map[string][]sign {
	words := map[string][]sign{}
	for tag, l := range languages {
		sure, unsure, _ := strings.Cut(l.common, "|")
		for i, list := range []string{sure, unsure} {
			for word := range strings.FieldsSeq(norm.NFC.String(list)) {
				words[word] = append(words[word], sign{tag, i == 0})
				if bare := plain(word); bare != word {
					words[bare] = append(words[bare], sign{tag, false})
				}
			}
		}
	}
	return words
})

// primaryTag returns "pt" for "pt-BR". Both written forms of Norwegian are "no".
func primaryTag(tag string) string {
	if end := strings.IndexAny(tag, "-_"); end >= 0 {
		tag = tag[:end]
	}
	tag = strings.ToLower(tag)
	if tag == "nb" || tag == "nn" {
		return "no"
	}
	return tag
}

var languageTag = regexp.MustCompile(`^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*$`)

// CheckLanguages returns an error for the first of tags that is not a language
// tag. A language need not have a stemmer.
func CheckLanguages(tags []string) error {
	for i, tag := range tags {
		if !languageTag.MatchString(tag) {
			return fmt.Errorf(`language %d, %.40q, is not a tag such as "de" or "pt-BR"`, i+1, tag)
		}
	}
	return nil
}
