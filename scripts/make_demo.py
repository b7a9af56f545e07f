"""Writes the SavedModel behind `tensorlet demo`, which guesses the language of a sentence. Needs TensorFlow.

The model is naive Bayes over hashed runs of letters. It learns from the text below, which was written for it.
"""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parents[1] / "src" / "tensorlet" / "cli" / "demo_model"
BUCKETS = 8192
SMOOTHING = 0.1
# Overlapping runs are far from independent, so undamped evidence would make every guess look certain.
DAMPING = 0.15

TEXTS = {
    "English": """Hello, good morning, how are you? I am very well, thank you. What is your name and where do you
        live? The weather was cold yesterday, but today the sun is shining and we would like to walk through the old
        town with our children. She bought bread, cheese and three apples at the market. They have been working on
        this house for many years, because it should be ready before winter. Could you please tell me which train
        goes to the station? There is nothing that I love more than reading a book in the evening. My brother thinks
        that people everywhere in the world want the same things: water, food, friends and a little time. It does
        not matter if he can come, when all of us know why the dog and the cat are always sleeping.""",
    "French": """Bonjour, salut, comment allez-vous ? Je vais très bien, merci beaucoup. Quel est ton nom et où
        habites-tu ? Il faisait froid hier, mais aujourd'hui le soleil brille et nous voudrions nous promener dans la
        vieille ville avec nos enfants. Elle a acheté du pain, du fromage et trois pommes au marché. Ils travaillent
        sur cette maison depuis des années, parce qu'elle doit être prête avant l'hiver. Pouvez-vous me dire quel
        train va à la gare, s'il vous plaît ? Il n'y a rien que j'aime plus que lire un livre le soir. Mon frère
        pense que les gens du monde entier veulent les mêmes choses : de l'eau, une table, des amis et un peu de
        temps. Ce n'est pas pour ça que le chien et le chat qui sont ici dorment toujours. Je suis heureux.""",
    "German": """Hallo, guten Morgen, wie geht es dir? Mir geht es sehr gut, danke schön. Wie heißt du und wo wohnst
        du? Gestern war das Wetter kalt, aber heute scheint die Sonne und wir möchten mit unseren Kindern durch die
        alte Stadt gehen. Sie hat auf dem Markt Brot, Käse und drei Äpfel gekauft. Sie arbeiten seit vielen Jahren an
        diesem Haus, weil es vor dem Winter fertig sein soll. Können Sie mir bitte sagen, welcher Zug zum Bahnhof
        fährt? Es gibt nichts, was ich mehr liebe, als am Abend ein Buch zu lesen. Mein Bruder denkt, dass die
        Menschen überall auf der Welt das Gleiche wollen: Wasser, Essen, Freunde und eine Wohnung. Es ist auch nicht
        wichtig für mich, warum der Hund und die Katze immer noch schlafen. Ich bin müde.""",
    "Spanish": """Hola, buenos días, ¿cómo estás? Estoy muy bien, muchas gracias. ¿Cómo te llamas y dónde vives? Ayer
        hacía frío, pero hoy brilla el sol y queremos pasear por la ciudad vieja con nuestros niños. Ella compró pan,
        queso y tres manzanas en el mercado. Llevan muchos años trabajando en esta casa, porque tiene que estar lista
        antes del invierno. ¿Puede usted decirme, por favor, qué tren va a la estación? No hay nada que me guste más
        que leer un libro por la noche. Mi hermano piensa que las personas de todo el mundo quieren las mismas cosas:
        agua, comida, amigos y un poco de tiempo. Es una pregunta para los dos, cuando el perro y el gato siempre
        están durmiendo. Yo soy feliz y también tengo hambre ahora.""",
    "Italian": """Ciao, buongiorno, come stai? Sto molto bene, grazie mille. Come ti chiami e dove abiti? Ieri faceva
        freddo, ma oggi splende il sole e vorremmo passeggiare nella città vecchia con i nostri bambini. Lei ha
        comprato pane, formaggio e tre mele al mercato. Lavorano a questa casa da molti anni, perché deve essere
        pronta prima dell'inverno. Può dirmi per favore quale treno va alla stazione? Non c'è niente che mi piace più
        di leggere un libro la sera. Mio fratello pensa che gli uomini di tutto il mondo vogliono le stesse cose:
        acqua, cibo, amici e un po' di tempo. Questo è anche il motivo della domanda, quando il cane e il gatto
        stanno sempre dormendo. Io sono felice e ho una gran fame adesso.""",
    "Dutch": """Hallo, goedemorgen, hoe gaat het met je? Het gaat heel goed, dank je wel. Hoe heet jij en waar woon
        je? Gisteren was het weer koud, maar vandaag schijnt de zon en wij willen graag met onze kinderen door de
        oude stad lopen. Zij heeft op de markt brood, kaas en drie appels gekocht. Ze werken al vele jaren aan dit
        huis, omdat het voor de winter klaar moet zijn. Kunt u mij alstublieft zeggen welke trein naar het station
        gaat? Er is niets waar ik meer van houd dan 's avonds een boek lezen. Mijn broer denkt dat mensen overal ter
        wereld dezelfde dingen willen: water, eten, vrienden en een beetje tijd. Het maakt ook niet uit waarom de
        hond en de kat altijd nog slapen. Ik ben moe en ik heb honger.""",
}


def letter_runs(texts):
    """For each text, the buckets of its runs of one to four characters."""
    words = tf.strings.regex_replace(" " + tf.strings.lower(texts, "utf-8") + " ", r"\PL+", " ")
    runs = tf.strings.ngrams(tf.strings.unicode_split(words, "UTF-8"), [1, 2, 3, 4], separator="")
    return tf.strings.to_hash_bucket_fast(runs, BUCKETS)


class LanguageGuesser(tf.Module):
    def __init__(self):
        buckets = letter_runs(tf.constant(list(TEXTS.values()))).to_list()
        counts = np.stack([np.bincount(row, minlength=BUCKETS) for row in buckets], axis=1)
        likelihoods = (counts + SMOOTHING) / (counts + SMOOTHING).sum(axis=0)
        evidence = DAMPING * np.log(likelihoods) * counts.any(axis=1, keepdims=True)
        self.evidence = tf.Variable(evidence.astype(np.float32), name="evidence")
        self.languages = tf.Variable(list(TEXTS), name="languages", trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def __call__(self, text):
        runs = letter_runs(text)
        evidence = tf.gather(self.evidence, runs.values)
        scores = tf.math.unsorted_segment_sum(evidence, runs.value_rowids(), tf.size(text))
        return {
            "language": tf.gather(self.languages, tf.argmax(scores, axis=1)),
            "confidence": tf.reduce_max(tf.nn.softmax(scores), axis=1),
        }


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    model = LanguageGuesser()
    tf.saved_model.save(model, str(FOLDER), signatures=model.__call__)
    (FOLDER / "assets").rmdir()
