"""The words of each language that carry no meaning of their own, by the name of its Snowball stemmer."""

_IN_LATIN_LETTERS = {
    "english": """a an the this that these those some any each all both few more most other such own same no nor not i
        me my mine myself we us our ours ourselves you your yours yourself he him his himself she her hers herself it
        its itself they them their theirs themselves what which who whom whose when where why how am is are was were
        be been being have has had having do does did doing can cannot could may might must shall should will would
        about above after against at before below between by down during for from in into of off on out over through
        to under until up with and as because but if or so than then while again further here there just now once only
        too very please s t d m ll re ve""",
    "german": """der die das den dem des ein eine einen einem einer eines ich du er sie es wir ihr mich mir uns sich
        ihm ihn mein meine meinen meinem meiner sein seine seinen seiner ihre ihren ihrer unser unsere dieser diese
        dieses ist sind bin war waren wird werden wurde wurden hat haben habe hatte kann muss soll gibt und oder aber
        dass weil wenn als auch nicht kein keine nur noch sehr so in im an am auf aus bei beim bis durch für gegen mit
        nach ohne über um unter von vom vor zu zum zur wer wen wem was wann wo wie warum welche welcher welches
        welchem welchen""",
    "spanish": """el la los las un una unos unas lo al del de a en con por para sin sobre entre desde hasta y e o pero
        que si no como más muy ya también yo tú él ella nosotros ellos me te se nos le les mi mis tu su sus nuestro
        nuestra este esta estos estas ese esa es son soy era fue fueron ser está están estoy estaba ha han he hay
        había tiene tengo tienen qué quién quiénes cuál cuáles cuándo dónde cómo cuánto cuánta cuántos cuántas cuando
        donde""",
    "french": """le la les l un une des du de d au aux à en dans sur sous avec pour par sans chez et ou mais que qu si
        ne n pas plus très aussi je j tu il elle on nous vous ils elles me m te t se s lui leur leurs y mon ma mes ton
        ta tes son sa ses notre nos votre vos ce c cet cette ces est sont suis était être a ai ont avons avait été qui
        quoi quel quelle quels quelles quand où comment pourquoi combien""",
    "italian": """il lo la i gli le l un uno una di del dello della dei degli delle dell a al alla ai alle da dal
        dalla in nel nella nei con su sul sulla per tra e ed o ma che se non più molto anche io tu lui lei noi loro mi
        ti si ci ne mio mia miei suo sua nostro nostra questo questa quello è sono era essere ha ho hanno abbiamo chi
        cosa quale qual quali quando dove come perché quanto quanti""",
    "portuguese": """o a os as um uma de do da dos das em no na nos nas ao aos à por pelo pela para com sem sobre e ou
        mas que se não mais muito também já eu ele ela nós eles você me te lhe meu minha meus seu sua nosso nossa este
        esta esse essa isso é são sou era foi foram ser está estão estou tem tenho há quem qual quais quando onde como
        quanto quantos""",
    "dutch": """de het een van in op aan bij met voor naar uit over door om te tot en of maar dat als niet geen ook
        nog wel er ik jij je hij zij ze wij we mij me zich mijn jouw zijn haar ons onze hun dit deze die is ben was
        waren wordt worden werd heeft hebben heb had kan moet zal wie wat welke wanneer waar hoe waarom hoeveel""",
    "swedish": """en ett den det de och eller men att som om inte också i på av för med till från vid jag du han hon
        vi ni mig sig min mitt mina sin sitt vår vårt är var vara har hade kan ska blir vem vad vilken vilket när hur
        varför""",
    "danish": """en et den det de og eller men at som om ikke også i på af for med til fra ved jeg du han hun vi mig
        sig min mit mine sin sit vores er var være har havde kan skal bliver blev hvem hvad hvilken hvornår hvor
        hvordan hvorfor""",
    "norwegian": """en ei et den det de og eller men at å som om ikke også i på av for med til fra ved jeg du han hun
        vi meg seg min mitt mine sin sitt vår er var være har hadde kan skal blir ble hvem hva hvilken når hvor
        hvordan hvorfor""",
    "finnish": """ja tai mutta että kun jos kuin ei en myös vain on ovat olen oli olivat olla ollut minä sinä hän me
        te he se ne tämä tuo minun sinun hänen meidän sen joka jotka kanssa kuka mikä mitä missä milloin miten miksi
        kuinka""",
    "polish": """i a oraz lub ale że czy nie też także w we z ze na do od po za o dla przez przy się ja ty on ona my
        oni mnie mi mój moja moje jego jej ich nasz nasza to ten ta te tym jest są jestem był była było być ma mam
        który która które kto co kiedy gdzie jak jaki jaka jakie dlaczego ile""",
    "czech": """a i nebo ale že ne také v ve z ze na do od po za o pro při s se si k u já ty on ona my oni mi mě můj
        moje jeho její náš to ten ta je jsou jsem byl byla bylo být má mám který která které kdo co kdy kde jak jaký
        proč kolik""",
    "romanian": """un o și sau dar că nu mai de la în pe cu din pentru prin să se eu tu el ea noi ei meu mea lui său
        al ale acest această este sunt era fost are am au care cine ce când unde cum cât""",
    "hungarian": """a az egy és vagy de hogy ha nem is csak már még meg mint én te ő mi ők ez ezt azt van vannak volt
        lesz ami aki amely ki mit melyik mikor hol hogyan miért hány""",
    "turkish": """ve veya ya ama ancak ile için gibi kadar göre daha en çok de da ki mi mı mu mü değil bir bu şu o her
        ben sen biz siz onlar benim senin onun bizim bana olan olarak oldu olduğu var yok ise sonra önce tarafından ne
        nedir neydi neden nasıl nerede nereye kim kimdir kimin hangi hangisi kaç""",
    "indonesian": """dan atau tetapi yang di ke dari pada untuk dengan dalam oleh ini itu saya aku kamu dia kami kita
        mereka adalah ada tidak bukan akan sudah telah juga apa siapa kapan mana bagaimana mengapa berapa""",
}
_IN_OTHER_SCRIPTS = {
    "russian": """и а но или что чтобы как если не ни же ли бы в во на с со к ко у о об от до из за по для при под над
        без через я ты он она оно мы вы они меня мне его ему её ее ей нас нам их им мой моя моё мое мои наш наша свой
        это этот эта эти этого то тот так также уже ещё еще только очень был была было были быть есть будет который
        которая которое которые кто кого кому чем чего где когда куда почему сколько какой какая какое какие каком
        какого каких какую""",
    "arabic": """و أو ثم لكن أن إن لا لم لن ما قد في من إلى الى على عن مع بين بعد قبل حتى عند هو هي هم أنا نحن أنت هذا
        هذه ذلك تلك الذي التي الذين كان كانت يكون تم كل أي بها به فيها فيه له لها ماذا متى أين كيف لماذا كم هل""",
    "hindi": """का के की को में से पर ने और या लेकिन कि भी ही तो नहीं है हैं था थे थी हो होता होती हुआ हुई गया गई गए
        किया कर एक यह वह ये वे इस उस इन उन जो मैं मेरा मेरी मेरे हम आप लिए साथ द्वारा क्या कौन किस किसने कब कहाँ कहां
        कैसे क्यों कितने कितना कितनी सा सी""",
    "greek": """ο η το οι τα του της των τον την τους τις ένα ένας μια και ή αλλά ότι να θα δεν σε στο στη στην στα με
        για από είναι ήταν έχει μου μας αυτό που ποιος ποια τι πότε πού πώς γιατί""",
}

IN_LATIN_LETTERS = {name: frozenset(words.split()) for name, words in _IN_LATIN_LETTERS.items()}
IN_OTHER_SCRIPTS = frozenset(" ".join(_IN_OTHER_SCRIPTS.values()).casefold().split())
